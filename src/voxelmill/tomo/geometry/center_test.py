import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise
from support.tomography import HEAD, scan

HALF, TURN = np.arange(180.0), np.arange(241) * 1.5
FAR = {"source_axis": 400, "axis_detector": 100}
SCANS = {
    "half a turn": vm.ParallelBeam(HALF, 301, center=151.27),
    "a quarter off": vm.ParallelBeam(HALF, 400, center=99.6),
    "with its end": vm.ParallelBeam(np.linspace(-90, 90, 100), 300, center=170.13),
    "shuffled and backwards": vm.ParallelBeam(np.random.default_rng(0).permutation(500 - HALF), 256, center=120.4),
    "wider than the detector": vm.ParallelBeam(HALF, 130, center=70.8),
    "a turn": vm.ParallelBeam(TURN, 301, center=200.35),
    "an odd turn": vm.ParallelBeam(np.arange(199) * 360 / 199, 256, center=131.7),
    "offset": vm.ParallelBeam(TURN, 160, center=18.3),
    "fan": vm.FanBeam(TURN, 300, center=162.4, **FAR),
    "tilted fan": vm.FanBeam(TURN, 300, center=135.8, tilt_deg=6, **FAR),
    "short fan": vm.FanBeam(np.arange(225.0), 300, center=144.1, **FAR),
    "cone": vm.ConeBeam(TURN[::2], 24, 280, center=143.6, **FAR),
}


def uncentred(beam):
    return type(beam)(**beam.__getstate__() | {"center": None})


@pytest.mark.parametrize("name", SCANS)
def test_the_axis_is_found(name):
    beam = SCANS[name]
    found = vm.find_center(scan(HEAD, 100, beam), uncentred(beam))
    assert found.center == pytest.approx(beam.center, abs=0.15)
    assert found.confidence > 0.6


def test_noise_and_dead_columns_do_not_mislead(device):
    beam = SCANS["half a turn"]
    stack = scan(HEAD, 100, beam)[:, None] + np.random.default_rng(1).normal(0, 4, (180, 9, 301))
    stack[:, :, 120], stack[:, 3, 200] = 500, np.nan
    assert vm.find_center(stack, HALF, device=device).center == pytest.approx(beam.center, abs=0.15)


@pytest.mark.parametrize(
    "sinogram", [np.ones((180, 50)), *(noise((180, bins), seed=bins) for bins in (20, 30, 64, 500))]
)
def test_a_scan_of_nothing_is_doubtful(sinogram):
    with pytest.warns(vm.VoxelmillWarning, match="doubtful"):
        assert vm.find_center(sinogram, HALF).confidence < 0.5


def test_bad_input_is_named():
    with pytest.raises(vm.ArgumentError, match="179 views, but there are 180 angles"):
        vm.find_center(noise((179, 50)), HALF)
    with pytest.raises(vm.ArgumentError, match="cover 60°"):
        vm.find_center(noise((60, 50)), HALF[:60])
