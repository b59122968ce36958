import numpy as np
import pytest
from scipy import special

import voxelmill as vm
from support.samples import assert_close

OPTICS = {"aperture": 0.3, "wavelength_nm": 520, "index": 1.33}


def field(shape, **voxel):
    return vm.Image(np.zeros(shape, np.uint8), "CZYX"[-len(shape) :], voxel)


def spot(shape, centre, widths=(2.0, 1.3, 1.3)):
    return np.exp(
        -0.5 * sum(((i - at) / width) ** 2 for i, at, width in zip(np.indices(shape), centre, widths, strict=True))
    )


def test_a_widefield_psf_has_the_textbook_profiles():
    psf = vm.model_psf(field((41, 61, 61), Z=1, Y=0.1, X=0.1), microscope="widefield", **OPTICS).data
    assert psf.sum() == pytest.approx(1)
    psf = psf / psf[20, 30, 30]
    across = 2 * np.pi * 0.3 / 0.52 * 0.1 * np.arange(1, 31)
    np.testing.assert_allclose(psf[20, 30, 31:], (2 * special.j1(across) / across) ** 2, atol=0.01)
    along = np.arange(21) * (1.33 - np.sqrt(1.33**2 - 0.3**2)) / 0.52
    np.testing.assert_allclose(psf[20:, 30, 30], np.sinc(along) ** 2, atol=0.01)


def test_a_closed_pinhole_squares_it_and_a_sheet_cuts_it():
    image = field((2, 15, 21, 21), Z=1, Y=0.1, X=0.1)
    wide = vm.model_psf(image, microscope="widefield", **OPTICS).data[0]
    confocal = vm.model_psf(image, microscope="confocal", pinhole_airy=0, excitation_nm=520, **OPTICS).data[1]
    assert_close(confocal / confocal.max(), (wide / wide.max()).astype(float) ** 2, np.float32, 0.01)
    sheet = vm.model_psf(image, microscope="light-sheet", sheet_um=6, **OPTICS).data[0]
    assert sheet[10, 10, 10] / sheet.max() == pytest.approx(wide[10, 10, 10] / wide.max() / 2, rel=0.01)


@pytest.mark.parametrize("skew", ["y", "x"])
@pytest.mark.parametrize("reverse", [False, True])
def test_deskewing_a_skewed_psf_gives_the_deskewed_one(skew, reverse):
    optics = {"microscope": "light-sheet", "aperture": 0.8, "wavelength_nm": 520, "sheet_um": 1.5, "angle_deg": 32}
    scan = field((61, 61, 61), Z=0.1, Y=0.1, X=0.1)
    skewed = vm.model_psf(scan, skew_x=skew == "x", reverse=reverse, **optics)
    upright = vm.model_psf(scan, skew_x=skew == "x", frame="deskewed", **optics).data

    def spread(psf):
        places = np.argwhere(psf > psf.max() / 5)
        return np.cov(places.T, aweights=psf[tuple(places.T)] - psf.max() / 5)

    np.testing.assert_allclose(
        spread(vm.deskew(skewed, 32, skew=skew, reverse=reverse).data), spread(upright), atol=0.4
    )


def test_deconvolve_computes_the_same_psf():
    image = vm.Image(np.random.default_rng(0).poisson(20, (2, 9, 20, 21)), "CZYX", {"Z": 2, "Y": 0.3, "X": 0.3})
    optics = {"microscope": "confocal", "aperture": 0.5, "wavelength_nm": (460, 670)}
    psf = vm.model_psf(image, **optics)
    assert psf.data[0].max() > 1.5 * psf.data[1].max()
    assert_close(vm.deconvolve(image, **optics).data, vm.deconvolve(image, psf).data.astype(float), np.float32, 1e-4)


def test_beads_are_averaged_without_clumps_and_hot_pixels():
    rng, shape = np.random.default_rng(0), (40, 130, 130)
    centres = [(rng.uniform(15, 25), *(20 + 30 * np.array(cell) + rng.uniform(-3, 3, 2))) for cell in np.ndindex(4, 4)]
    light = sum(rng.uniform(250, 350) * spot(shape, centre) for centre in centres)
    light += 2000 * spot(shape, centres[3], (3, 3, 3)) + 300 * spot(shape, (20, 1, 60))
    counts = rng.poisson(100 + light).astype(np.uint16)
    counts[:, rng.integers(0, 130, 30), rng.integers(0, 130, 30)] = 900
    psf = vm.average_beads(vm.Image(counts, "ZYX", {"X": 0.1}), radius=(8, 6, 6), memory="3M")
    assert (psf.report["beads"], psf.voxel_size_um) == ([15], {"X": 0.1})
    truth = spot((17, 13, 13), (8, 6, 6))
    assert_close(psf.data / psf.data.max(), truth, np.float32, 0.05)
    flat = vm.average_beads(counts.max(0), radius=6)
    assert_close(flat / flat.max(), truth[8], np.float32, 0.12)


def test_bad_input_is_named():
    image = field((9, 9, 9), Z=1, Y=1, X=1)
    with pytest.raises(vm.ArgumentError, match="no bead"):
        vm.average_beads(np.random.default_rng(0).poisson(100, (40, 40, 40)))
    with pytest.raises(vm.ArgumentError, match="below index"):
        vm.model_psf(image, microscope="widefield", aperture=1.4, wavelength_nm=500)
    with pytest.raises(vm.ArgumentError, match="voxel size"):
        vm.model_psf(image.data, microscope="widefield", **OPTICS)
    with pytest.raises(vm.ArgumentError, match="either psf"):
        vm.deconvolve(image, np.ones((3, 3)), microscope="widefield", **OPTICS)
