import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise
from support.scans import CENTER, FULL_TURN, chords, drawn, rod_views
from support.tomography import assert_near

POROUS = [(2, -1, 38, 1), (14, 9, 7, -1), (-16, 5, 5, -1)]
OPTIONS = {"arc": 180, "data": "attenuation", "center": CENTER}
CORE, RIM = drawn([(0, -12, 8, 1)]) == 1, drawn([(2, -1, 35, 1), (2, -1, 31, -1)]) == 1


def two_energies(lengths):
    return np.float32(-np.log((np.exp(-0.05 * lengths) + np.exp(-0.0125 * lengths)) / 2))


@pytest.mark.small
def test_a_given_polynomial(device):
    views, options = noise((4, 9)), {"arc": 360, "data": "attenuation", "center": 4, "screen": False, "device": device}
    assert_near(
        vm.recon(views, beam_hardening=[0.8, 0.3, -0.1], **options),
        vm.recon(0.8 * views + 0.3 * views**2 - 0.1 * views**3, **options),
    )


def test_a_fitted_cubic_gives_the_unhardened_value():
    views = two_energies(chords(POROUS))
    assert vm.recon(views, **OPTIONS)[CORE].mean() < 0.85 * vm.recon(views, **OPTIONS)[RIM].mean()
    image = vm.recon(views, beam_hardening="auto", **OPTIONS)
    assert image[CORE].mean() == pytest.approx(image[RIM].mean(), rel=0.01)
    assert image[CORE].mean() == pytest.approx((0.05 + 0.0125) / 2, rel=0.1)


def test_a_cone_and_a_beam_of_one_energy():
    beam = vm.ConeBeam(FULL_TURN, 8, 96, source_axis=300, axis_detector=0, center=47.5)
    lengths = rod_views(POROUS, beam)
    image = vm.recon(two_energies(lengths), geometry=beam, data="attenuation", beam_hardening="auto")[4]
    assert image[CORE].mean() == pytest.approx(image[RIM].mean(), rel=0.01)
    plain, fitted = (
        vm.recon(0.03 * lengths, geometry=beam, data="attenuation", beam_hardening=how)[4] for how in ("none", "auto")
    )
    assert fitted[CORE].mean() == pytest.approx(plain[CORE].mean(), rel=0.02)


@pytest.mark.parametrize(
    ("discs", "option", "words"),
    [
        ([(2, -1, 38, 1), (14, 9, 15, 0.7)], "auto", "not of one material"),
        ([(0, 0, 70, 1)], "auto", "does not show the whole sample"),
        ([(9, 0, 2, 1)], "auto", "thick enough"),
        (POROUS, "strong", "coefficients of p"),
    ],
)
def test_what_cannot_be_fitted_is_named(discs, option, words):
    with pytest.raises(vm.ArgumentError, match=words):
        vm.recon(two_energies(chords(discs)), beam_hardening=option, **OPTIONS)
