"""Operations that choose or offset values are exact for the types that float32 cannot hold, and sums do not drift."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import voxelmill as vm
from support.samples import noise

TYPES = ["uint32", "int32", "uint64", "int64", "float64"]
# Kernels take long to compile, and one type of each kind reaches all their branches.
KERNEL_TYPES = ["uint32", "int64", "float64"]


@pytest.fixture
def stack(request, device):
    """Half of the values differ in their last bits alone, and some are small."""
    dtype = np.dtype(request.param)
    if device == "opencl" and dtype not in KERNEL_TYPES:
        pytest.skip("another type stands for it")
    values = noise((3, 9, 22), dtype)
    near = noise(values.shape, np.uint8, 1).astype(dtype)
    values[..., :11] = (1e9 + near / 256 if dtype.kind == "f" else np.iinfo(dtype).max - near)[..., :11]
    values[:, :3, -4:] = near[:, :3, -4:]
    return values


each_type = pytest.mark.parametrize("stack", TYPES, indirect=True)


def same(result, expected):
    np.testing.assert_array_equal(result, expected, strict=True)


def sorted_windows(stack, radii):
    padded = np.pad(stack, [(radius, radius) for radius in radii], "edge")
    return np.sort(sliding_window_view(padded, [2 * radius + 1 for radius in radii]).reshape(*stack.shape, -1))


@each_type
@pytest.mark.parametrize("radii", [(0, 1, 1), (1, 1, 1)])
def test_windows(device, stack, radii):
    windows, options = sorted_windows(stack, radii), {"volume": radii[0] > 0, "device": device}
    medians = windows[..., windows.shape[-1] // 2]
    same(vm.median(stack, **options), medians)
    same(vm.erode(stack, **options), windows[..., 0])
    same(vm.dilate(stack, mask=np.ones([2 * radius + 1 for radius in radii]), device=device), windows[..., -1])
    is_bright = stack.astype(object) - medians.astype(object) > 50
    same(vm.remove_outliers(stack, 50, **options), np.where(is_bright, medians, stack))


@each_type
def test_choices_along_axes(device, stack):
    same(vm.reduce(stack, device=device), stack.max(0))
    same(vm.bin(stack, (2, 4), method="min", device=device), stack[:, :8, :20].reshape(3, 4, 2, 5, 4).min((2, 4)))
    moved = vm.warp(stack, [[1, 0, 2.2], [0, 1, 0]], interpolation="nearest", fill=2**24 + 1, device=device)
    same(moved, np.pad(stack[..., 2:], ((0, 0), (0, 0), (0, 2)), constant_values=2**24 + 1))


@each_type
def test_choices_of_each_value(device, stack):
    other = stack[0, ::-1]
    same(vm.minimum(stack, other, device=device), np.minimum(stack, other))
    same(vm.maximum(stack, 2**24 + 1, device=device), np.maximum(stack, 2**24 + 1))
    same(vm.invert(stack, device=device), 1 - stack if stack.dtype.kind == "f" else ~stack)
    level = float(stack[0, 0, 0])
    same(vm.threshold(stack, level, top=7, device=device), (7 * (stack.astype(object) > level)).astype(stack.dtype))


@each_type
def test_differences(device, stack):
    part, first = stack[..., :11], stack[0, 0, 0]
    expected = (part.astype(object) - first.item()).astype(float if stack.dtype.kind == "f" else np.int64)
    same(vm.subtract(part, first, device=device), expected)


@each_type
def test_statistics(device, stack):
    found = vm.statistics(stack, percentiles=(0, 3, 50, 80.5), memory="2K", device=device)
    assert (found.finite_count, found.minimum) == (stack.size, stack.min().item())
    assert found.maximum == (float(stack.max()) if stack.dtype == np.uint64 else stack.max().item())
    assert found.mean == pytest.approx(math.fsum(stack.ravel().tolist()) / stack.size, rel=1e-15)
    assert found.percentiles == pytest.approx(np.percentile(stack.astype(float), (0, 3, 50, 80.5)), rel=1e-14)


def test_nan_in_float64(device):
    image = 1e9 + noise((1, 5, 7), float)
    image[0, 2, 3] = np.nan
    same(vm.median(image, device=device), sorted_windows(np.nan_to_num(image, nan=np.inf), (0, 1, 1))[..., 4])
    same(vm.dilate(image, device=device), np.nanmax(sorted_windows(image, (0, 1, 1)), -1))
    same(vm.reduce(image, along="Y", device=device), np.nanmax(image, 1))
    same(vm.minimum(image, 1e9 + 0.5, device=device), np.minimum(image, 1e9 + 0.5))
    assert vm.statistics(image, device=device).finite_count == 34


def test_a_sum_that_64_bits_cannot_hold_is_refused(device):
    huge = np.array([[-(2**63), 2**63 - 1]])
    for operation, saturated in ((vm.add, [1 - 2**63, 2**63 - 1]), (vm.subtract, [-(2**63), 2**63 - 2])):
        with pytest.raises(vm.ArgumentError, match="does not fit int64"):
            operation(huge, 1, device=device)
        assert operation(huge, 1, dtype="int64", device=device).tolist() == [saturated]


@pytest.mark.parametrize("shape", [(200_001, 1, 3), (20_001, 1, 37)])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_long_sums_do_not_drift(device, dtype, shape):
    stack = (64_000 + noise(shape, np.uint8) / 2).astype(dtype)
    exact = stack.sum(0, float)
    np.testing.assert_allclose(vm.reduce(stack, method="mean", device=device), exact / len(stack), rtol=2e-7)
    np.testing.assert_allclose(vm.reduce(stack, method="sum", device=device), exact, rtol=2e-7)
    np.testing.assert_allclose(vm.bin(stack, (len(stack), 1, 1), device=device)[0], exact / len(stack), atol=0.51)
    if dtype == np.uint16:
        same(vm.reduce(stack, method="sum", dtype="int64", device=device), exact.astype(np.int64))


@pytest.mark.small
def test_each_kernel_on_a_few_pixels(device):
    stack = 2**31 + noise((2, 3, 5), np.uint8).astype(np.uint32)
    windows = sorted_windows(stack, (0, 1, 1))
    same(vm.median(stack, device=device), windows[..., 4])
    same(vm.erode(stack, device=device), windows[..., 0])
    same(vm.reduce(stack, device=device), stack.max(0))
    same(vm.invert(stack, device=device), ~stack)
