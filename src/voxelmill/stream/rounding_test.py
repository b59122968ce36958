"""Averages of sparse counts keep their brightness in an integer type, and tiles still equal the whole."""

import dask.array as da
import numpy as np
import pytest

import voxelmill as vm
import voxelmill.dask as vmd

SHIFT = [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
TURN = [[0.9, 0.3, -4], [-0.3, 0.9, 9], [0, 0, 1]]
SHEET = {"angle_deg": 30, "pixel_size_um": 0.1, "step_um": 0.3}
AVERAGES = {
    "gaussian": ("gaussian", {}),
    "wide gaussian": ("gaussian", {"sigma": (1, 7)}),
    "3D box": ("box", {"volume": True}),
    "square kernel": ("convolve", {"kernel": np.full((3, 3), 1 / 9)}),
    "deep kernel": ("convolve", {"kernel": np.full((3, 1, 1), 1 / 3)}),
    "bilateral": ("bilateral", {"radius": 1, "sigma_range": 5}),
    "3D bilateral": ("bilateral", {"radius": 1, "sigma_range": 5, "volume": True}),
    "bin": ("bin", {}),
    "bin of planes": ("bin", {"factor": (2, 1, 1)}),
    "bin of columns": ("bin", {"factor": (1, 5)}),
    "resize": ("resize", {"shape": (70, 90)}),
    "blend": ("blend", {"other": 0}),
    "warp": ("warp", {"matrix": TURN}),
    "deskew": ("deskew", SHEET),
    "deskew along x": ("deskew", {**SHEET, "skew": "x"}),
    "shear": ("deskew", {**SHEET, "rotate": False}),
    "shear along x": ("deskew", {**SHEET, "skew": "x", "rotate": False}),
}


def counts(level, dtype=np.uint16, shape=(12, 61, 116)):
    return np.random.default_rng(0).poisson(level, shape).astype(dtype)


def assert_as_bright(result, exact):
    """Within four standard deviations of the rounding's own noise."""
    fraction = exact % 1
    assert abs((result - exact.astype(float)).sum()) < 4 * np.sqrt((fraction * (1 - fraction)).sum(dtype=float))


@pytest.mark.parametrize("case", AVERAGES)
def test_sparse_counts_keep_their_brightness_in_any_tiles(device, case):
    name, options = AVERAGES[case]
    stack, operation = counts(0.2), getattr(vm, name)
    result = operation(stack, **options, device=device)
    exact = operation(stack, **options, dtype="float32", device=device)
    np.testing.assert_array_equal(exact, operation(stack.astype(np.float32), **options, device=device), strict=True)
    assert result.dtype == np.uint16
    assert np.abs(result - exact).max() < 1
    assert_as_bright(result, exact)
    for chunks in ((5, -1, -1), (7, 40, 60)):
        tiled = getattr(vmd, name)(da.from_array(stack), **options, chunks=chunks, device=device)
        np.testing.assert_array_equal(tiled.compute(scheduler="sync"), result)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.int64])
def test_every_integer_type_keeps_it(device, dtype):
    stack = counts(0.2, dtype) - counts(0.1, dtype)[::-1] * (np.dtype(dtype).kind == "i")
    for operation in (vm.gaussian, vm.bin):
        result = operation(stack, device=device)
        assert result.dtype == dtype
        assert_as_bright(result, operation(stack.astype(np.float32), device=device))


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
@pytest.mark.parametrize("interpolation", ["cubic", "spline"])
def test_cubics_gain_nothing_from_their_undershoot(device, interpolation, dtype):
    stack = counts(0.2, dtype)
    for matrix in (SHIFT, TURN):
        result = vm.warp(stack, matrix, interpolation=interpolation, device=device)
        assert_as_bright(result, vm.warp(stack, matrix, dtype="float32", device=device))


def test_a_second_operation_does_not_meet_the_first_ones_draws():
    once = vm.gaussian(counts(0.2, shape=(8, 256, 256)))
    assert vm.gaussian(once).mean() == pytest.approx(once.mean(), rel=0.01)


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
@pytest.mark.parametrize(("name", "options"), [("box", {}), ("warp", {"matrix": SHIFT, "clamp": True})])
def test_a_step_repeated_in_a_pipeline_draws_anew(name, options, dtype):
    stack = counts(0.02, dtype, (8, 400, 400))
    pipeline = vm.Pipeline().then(name, **options).then(name, **options).then(name, **options)
    result = pipeline(stack)
    assert result.mean() == pytest.approx(stack.mean(), rel=0.04)
    np.testing.assert_array_equal(pipeline(stack, memory="8M"), result)


def test_the_mean_of_frames_shows_no_pattern():
    frames = np.tile(np.array([[1, 0], [0, 0]], np.uint8), (1000, 16, 16))
    assert np.abs(vm.bin(frames).mean(0) - 0.25).max() < 5 * np.sqrt(0.25 * 0.75 / 1000)


def test_larger_values_go_to_the_nearest_and_whole_ones_stay(device):
    stack = counts(30)
    np.testing.assert_array_equal(
        vm.gaussian(stack, device=device), vm.gaussian(np.float32(stack), device=device).round()
    )
    assert (vm.gaussian(np.full((9, 200, 200), 3, np.uint16), device=device) == 3).all()


@pytest.mark.small
def test_rounding_after_the_work(device):
    stack = counts(0.5, np.uint32, (2, 9, 11))
    assert np.abs(vm.blend(stack, other=0, device=device) - stack / 2).max() == 0.5
