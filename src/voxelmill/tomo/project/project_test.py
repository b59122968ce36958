import dataclasses
import pickle

import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise
from support.tomography import HEAD, assert_near, joseph_matrix, orbit, picture, scan, small_cases

ANGLES = [0, 90, 180, -90, 44, 46.5, 725, 133, 200.1, 17]
FAR = {"source_axis": 150, "axis_detector": 60}
HEIGHTS = np.linspace(-15, 14, 4)


def mirrored(beam):
    return dataclasses.replace(beam, u=-beam.u, v=-0.8 * beam.v)


CASES = {
    "one pixel": (vm.ParallelBeam(ANGLES, 1), (1, 1), 1, 1),
    "parallel": (vm.ParallelBeam(ANGLES, 141, center=66.3), (37, 131), 1, 1),
    "fine bins": (vm.ParallelBeam(ANGLES, 150, bin_size=0.002), (45, 34), 0.007, 1),
    "coarse bins": (vm.ParallelBeam(ANGLES, 23, bin_size=2), (41, 50), 1, 2),
    "fan": (vm.FanBeam(ANGLES, 139, center=71.4, tilt_deg=-3, **FAR), (67, 40), 1, 1),
    "wide fan": (vm.FanBeam(ANGLES, 75, source_axis=32, axis_detector=0, bin_size=1.2), (37, 39), 1, 1),
    "cone": (vm.ConeBeam(ANGLES[3:7], 37, 12, center=5.2, center_row=20.3, **FAR), (35, 7, 9), 1, 1),
    "coarse cone": (vm.ConeBeam(ANGLES[3:7], 6, 7, bin_size=4, **FAR), (11, 12, 9), 1, 3),
    "fine cone": (vm.ConeBeam(ANGLES[4:6], 40, 70, bin_size=0.3, **FAR), (7, 3, 17), 1, 1),
    "wide cone": (vm.ConeBeam(ANGLES[4:6], 25, 35, source_axis=19, axis_detector=0, bin_size=1.2), (9, 18, 19), 1, 1),
    "helix": (orbit(ANGLES[3:7], 11, 12, (150, 60), aside=0.7, heights=HEIGHTS, turn=(0, 0, 8)), (35, 7, 9), 1, 1),
    "mirrored helix": (mirrored(orbit(ANGLES[3:7], 21, 12, heights=HEIGHTS)), (35, 7, 9), 1, 1),
    "laminography": (orbit(ANGLES[3:], 19, 12, elevation=55), (19, 7, 9), 1, 1),
    "every way": (orbit(ANGLES[3:], 18, 13, (14, 9), 0.05, elevation=38, turn=(9, 70, 5)), (6, 7, 9), 0.04, 1),
    "wide and oblique": (orbit(ANGLES[3:], 18, 13, (14, 9), 1.5, elevation=38, turn=(9, 70, 5)), (6, 7, 9), 1, 1),
    "coarse and oblique": (orbit(ANGLES[3:7], 6, 7, (150, 60), 3, turn=(0, 5, 0)), (11, 12, 9), 1, 2),
}


def check_against_matrix(device, geometry, shape, pixel_size, spread):
    matrix, image = joseph_matrix(geometry, shape, pixel_size, spread), noise(shape)
    forward = vm.project(image, geometry, pixel_size=pixel_size, device=device)
    assert_near(forward, (matrix @ image.ravel()).reshape(forward.shape))
    sinogram = noise(forward.shape, seed=1)
    back = vm.backproject(sinogram, geometry, size=shape, pixel_size=pixel_size, device=device)
    assert_near(back, (matrix.T @ sinogram.ravel()).reshape(shape))


@pytest.mark.parametrize("name", CASES)
def test_both_ways_are_the_matrix(device, name):
    check_against_matrix(device, *CASES[name])


@pytest.mark.small
@pytest.mark.parametrize("name", ["parallel", "fan", "cone", "oblique"])
def test_small_scans(device, name):
    check_against_matrix(device, *small_cases(5)[name])


@pytest.mark.small
def test_voxels_that_cover_many_rows(device):
    check_against_matrix(device, vm.ConeBeam([10, 70], 60, 30, bin_size=0.05, **FAR), (3, 2, 2), 1, 1)


@pytest.mark.small
def test_a_scan_of_many_rays(device):
    check_against_matrix(device, vm.ParallelBeam(np.arange(11) * 17.0, 3001, bin_size=0.05), (18, 4), 1, 1)


@pytest.mark.parametrize(
    "beam", [vm.ParallelBeam(np.arange(250) * 1.3, 150), vm.FanBeam(np.arange(250) * 1.3, 170, **FAR)]
)
def test_a_stack_is_its_slices_and_the_transpose_is_exact(device, beam):
    stack = noise((5, 70, 101)) - 0.5
    forward = vm.project(stack, beam, device=device)
    assert_near(forward, np.stack([vm.project(image, beam, device="cpu") for image in stack], 1), 3e-5)
    sinogram = noise(forward.shape, seed=1) - 0.5
    back = vm.backproject(sinogram, beam, size=stack.shape, device=device)
    gap = np.vdot(forward.astype(float), sinogram) - np.vdot(stack.astype(float), back)
    assert abs(gap) < 1e-7 * np.linalg.norm(forward) * np.linalg.norm(sinogram)
    assert np.array_equal(back, vm.backproject(sinogram, beam, size=stack.shape, device=device))


@pytest.mark.parametrize("beam", [vm.ParallelBeam(ANGLES, 90, 0.5, 40.2), vm.FanBeam(ANGLES, 120, 80, 30, 0.5, 62, 5)])
def test_projections_are_line_integrals(beam):
    exact = scan(HEAD, 20, beam)
    assert np.abs(vm.project(picture(HEAD, 20, 100, 0.4), beam, pixel_size=0.4) - exact).mean() < 0.005 * exact.max()


@pytest.mark.parametrize(
    "beam",
    [
        vm.ParallelBeam(np.arange(20) * 9, 40),
        vm.ConeBeam(np.arange(20) * 9, 50, 40, **FAR),
        orbit(np.arange(20) * 40, 14, 40, (150, 60), heights=np.arange(20) * 2 - 19),
        orbit(np.arange(20) * 9, 50, 40, (150, 60), turn=(2, 3, 1)),
    ],
)
def test_slabs_equal_the_whole(device, beam):
    volume = noise((41, 30, 30), np.uint8)
    sinogram = vm.project(volume, beam, device=device)
    assert np.array_equal(vm.project(volume, beam, device=device, memory="250K"), sinogram)
    whole = vm.backproject(sinogram, beam, size=volume.shape, device=device)
    assert np.array_equal(vm.backproject(sinogram, beam, size=volume.shape, device=device, memory="250K"), whole)


def test_a_tall_cone_is_the_cpu_s(device):
    beam, volume = vm.ConeBeam(ANGLES, 301, 9, center_row=140.2, **FAR), noise((200, 5, 6))
    sinogram = vm.project(volume, beam, device="cpu")
    assert_near(vm.project(volume, beam, device=device), sinogram, 3e-5)
    back = vm.backproject(sinogram, beam, size=volume.shape, device=device)
    assert np.vdot(back.astype(float), volume) == pytest.approx(np.vdot(sinogram.astype(float), sinogram), 1e-6)


def test_voxel_size_goes_both_ways():
    beam = vm.FanBeam(ANGLES, 12, bin_size=0.2, **FAR)
    sinogram = vm.project(vm.Image(noise((2, 8, 8)), "ZYX", {"X": 100, "Y": 100, "Z": 30}), beam, pixel_size=0.1)
    assert sinogram.voxel_size_um == pytest.approx({"X": 200, "Y": 30})
    volume = vm.backproject(sinogram, beam, size=4, pixel_size=0.05)
    assert (volume.axes, volume.voxel_size_um) == ("ZYX", pytest.approx({"X": 50, "Y": 50, "Z": 30}))


def test_a_geometry_can_be_pickled():
    beam, image = CASES["fan"][0], noise((5, 5))
    assert np.array_equal(vm.project(image, pickle.loads(pickle.dumps(beam))), vm.project(image, beam))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: vm.ParallelBeam([0, np.nan], 8), "angles_deg"),
        (lambda: vm.ParallelBeam([], 8), "angles_deg"),
        (lambda: vm.ParallelBeam([[0, 90]], 8), "one angle for each view"),
        (lambda: vm.ParallelBeam(ANGLES, 0), "bins is 0"),
        (lambda: vm.FanBeam(ANGLES, 8, 0, 10), "source_axis is 0"),
        (lambda: vm.FanBeam(ANGLES, 800, 0.3, 0.1), "in one unit"),
        (lambda: vm.backproject(noise((9, 8)), vm.ParallelBeam(ANGLES, 8)), "9 views, but there are 10 angles"),
        (lambda: vm.backproject(noise((10, 9)), vm.ParallelBeam(ANGLES, 8)), "9 bins, but the geometry has 8"),
        (lambda: vm.backproject(noise((10, 2, 8)), vm.ParallelBeam(ANGLES, 8), size=(3, 8, 8)), "one slice for each"),
        (lambda: vm.backproject(noise((10, 8)), vm.ConeBeam(ANGLES, 4, 8, **FAR)), "views, rows, bins"),
        (lambda: vm.backproject(noise((10, 8)), vm.FanBeam(ANGLES, 8, **FAR), size=300), "reach the source"),
        (lambda: vm.project(noise((4, 4)), vm.ParallelBeam(ANGLES, 8, 1e-3)), "in the unit of bin_size"),
        (lambda: vm.project(noise((4, 4)), ANGLES), "must be a ParallelBeam"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(vm.ArgumentError, match=words):
        call()


def test_angles_in_radians_are_noticed():
    with pytest.warns(vm.VoxelmillWarning, match="radians"):
        vm.ParallelBeam(np.linspace(0, np.pi, 50), 8)
