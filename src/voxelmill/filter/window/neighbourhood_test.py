import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import NATIVE_TYPES, assert_close, noise

RANKS = {"median": ndimage.median_filter, "erode": ndimage.minimum_filter, "dilate": ndimage.maximum_filter}


@pytest.mark.parametrize("name", RANKS)
@pytest.mark.parametrize("radius", [1, 2, 4])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((1, 1), np.uint8), ((2, 3), np.float32), ((67, 513), np.float32), ((35, 132), np.int16)]
)
def test_rank_filters_are_exact(device, name, radius, shape, dtype):
    image = noise(shape, dtype) - dtype(0.5)
    assert np.array_equal(
        getattr(vm, name)(image, radius=radius, device=device), RANKS[name](image, 2 * radius + 1, mode="nearest")
    )


@pytest.mark.parametrize("name", RANKS)
@pytest.mark.parametrize("dtype", NATIVE_TYPES)
def test_ranks_in_rows_longer_than_a_strip(device, name, dtype):
    image = noise((37, 4171), dtype)
    assert np.array_equal(getattr(vm, name)(image, radius=2, device=device), RANKS[name](image, 5, mode="nearest"))


@pytest.mark.parametrize(("radius", "volume"), [(12, False), (13, False), (41, False), (255, False), (14, True)])
def test_extremes_of_long_windows(device, radius, volume):
    # A few peaks, since dense noise would hide a gap in the window.
    peaks = noise((40, 50, 70) if volume else (300, 700), np.uint16)
    peaks[noise(peaks.shape, seed=1) > 6 / peaks.size] = 0
    peaks.flat[[1, -2]] = 9
    expected = ndimage.maximum_filter(peaks, 2 * radius + 1, mode="nearest")
    assert np.array_equal(vm.dilate(peaks, radius=radius, volume=volume, device=device), expected)


@pytest.mark.parametrize("radius", [2, 3, 7, 12])
@pytest.mark.parametrize("height", [1, 5, 30, 43])
def test_eroding_a_stack_keeps_its_frames_apart(device, radius, height):
    stack, side = noise((3, height, 301), np.uint16), 2 * radius + 1
    expected = ndimage.minimum_filter(stack, (1, side, side), mode="nearest")
    assert np.array_equal(vm.erode(stack, radius=radius, device=device), expected)


@pytest.mark.parametrize("radius", [1, 3])
@pytest.mark.parametrize(("name", "merge"), [("erode", np.fmin), ("dilate", np.fmax)])
def test_extremes_pass_over_nan(device, name, merge, radius):
    image = noise((30, 400))
    image[image < 0.2], image[3:9, 50:60], image[12:18, 150:160], image[22:28, 250:260] = (
        np.nan,
        np.nan,
        np.inf,
        -np.inf,
    )
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, radius, "edge"), (2 * radius + 1,) * 2)
    np.testing.assert_array_equal(getattr(vm, name)(image, radius=radius, device=device), merge.reduce(windows, (2, 3)))


@pytest.mark.parametrize("dtype", NATIVE_TYPES)
def test_convolving_wide_frames_in_tiles(device, dtype):
    image, kernel = noise((41, 4171), dtype), (noise((5, 3), seed=1) - 0.3) / 3
    whole = vm.convolve(image, kernel, dtype=dtype, device=device)
    assert_close(whole, ndimage.correlate(image.astype(float), kernel, mode="nearest"), dtype)
    assert np.array_equal(vm.convolve(image, kernel, dtype=dtype, device=device, memory="40K"), whole)


@pytest.mark.small
@pytest.mark.parametrize("name", RANKS)
@pytest.mark.parametrize("volume", [False, True])
def test_small_stacks_and_volumes(device, name, volume):
    stack = noise((3, 4, 5), np.uint8)
    expected = RANKS[name](stack, (3 if volume else 1, 3, 3), mode="nearest")
    assert np.array_equal(getattr(vm, name)(stack, radius=1, volume=volume, device=device), expected)


@pytest.mark.parametrize(
    ("radius", "volume", "dtype"),
    [
        (3, False, np.uint8),
        (5, False, np.uint16),
        (6, False, np.int16),
        (23, False, np.float32),
        (1, True, np.float32),
        (2, True, np.int16),
        (3, True, np.float32),
    ],
)
def test_medians_of_large_windows(device, radius, volume, dtype):
    stack, side = noise((5, 9, 261) if radius < 9 else (1, 30, 37), dtype) - dtype(0.5), 2 * radius + 1
    expected = ndimage.median_filter(stack, (side if volume else 1, side, side), mode="nearest")
    assert np.array_equal(vm.median(stack, radius=radius, volume=volume, device=device), expected)


@pytest.mark.small
def test_a_median_whose_window_exceeds_the_frame(device):
    image = noise((3, 5), np.uint8)
    assert np.array_equal(vm.median(image, radius=6, device=device), ndimage.median_filter(image, 13, mode="nearest"))


@pytest.mark.parametrize("radius", [1, 2, 4, 6])
def test_nan_counts_as_high_in_a_median(device, radius):
    image = noise((20, 40))
    image[image < 0.1] = np.nan
    expected = ndimage.median_filter(np.where(np.isnan(image), np.inf, image), 2 * radius + 1, mode="nearest")
    assert np.array_equal(vm.median(image, radius=radius, device=device), expected)


@pytest.mark.parametrize("window", [(3, 7), (3, 1, 5), (9, 31, 1)])
def test_any_mask_or_kernel(device, window):
    volume, kernel = noise((4, 19, 33)), noise(window, seed=1) - 0.3
    full = kernel.reshape(-1, *window[-2:])
    assert np.array_equal(
        vm.dilate(volume, mask=kernel > 0, device=device),
        ndimage.maximum_filter(volume, footprint=full > 0, mode="nearest"),
    )
    for flip, reference in ((False, ndimage.correlate), (True, ndimage.convolve)):
        assert_close(
            vm.convolve(volume, kernel, flip=flip, device=device),
            reference(volume.astype(float), full, mode="nearest"),
            np.float32,
        )


@pytest.mark.parametrize(
    ("window", "shape"),
    [
        pytest.param((3, 3), (2, 17, 49), marks=pytest.mark.small),
        ((1, 9, 7), (3, 70, 388)),
        ((13, 21), (1, 45, 263)),
        ((23, 23), (1, 45, 263)),
    ],
)
def test_a_window_with_holes_sees_nothing_through_them(device, window, shape):
    stack, kernel = noise(shape), noise(window, seed=1)
    stack[0, 5, 40], stack[-1, -1, 3], kernel[kernel < 0.3] = np.nan, np.inf, 0
    full = kernel.reshape(1, *window[-2:])
    expected = ndimage.correlate(stack.astype(float), full, mode="nearest")
    np.testing.assert_allclose(vm.convolve(stack, kernel, device=device), expected, rtol=2e-6)
    expected = ndimage.minimum_filter(np.where(np.isnan(stack), np.inf, stack), footprint=full > 0, mode="nearest")
    assert np.array_equal(vm.erode(stack, mask=kernel > 0, device=device), expected)


@pytest.mark.parametrize(
    ("radius", "volume", "shape"),
    [
        pytest.param(3, True, (2, 17, 49), marks=pytest.mark.small),
        (10, False, (2, 97, 388)),
        (11, False, (2, 97, 387)),
        (11, True, (30, 33, 130)),
        (9, False, (2, 300, 7)),
    ],
)
def test_a_square_erodes_exactly_its_own_pixels(device, radius, volume, shape):
    pits, side = np.where(noise(shape) < 8 / np.prod(shape), noise(shape, np.uint8), np.uint8(255)), 2 * radius + 1
    pits[0, 0, -1] = pits[-1, -1, 0] = 200
    expected = ndimage.minimum_filter(pits, (side if volume else 1, side, side), mode="nearest")
    assert np.array_equal(vm.erode(pits, radius=radius, volume=volume, device=device), expected)


@pytest.mark.parametrize("shape", [(2**16, 16, 48), (1, 2**21, 48)])
def test_eroding_more_planes_or_rows_than_a_grid_has(kernel_device, shape):
    volume = np.ones(shape, np.uint8)
    volume[-1, -1, 7] = 0
    result = vm.erode(vm.DeviceArray(volume, kernel_device), radius=1, volume=True).numpy()
    volume[-2:, -2:, 6:9] = 0
    assert np.array_equal(result, volume)


@pytest.mark.parametrize("dtype", NATIVE_TYPES[1::2])
def test_box_and_binomial(device, dtype):
    volume = noise((5, 19, 33), dtype)
    exact = volume.astype(float)
    assert_close(
        vm.box(volume, radius=5, volume=True, device=device), ndimage.uniform_filter(exact, 11, mode="nearest"), dtype
    )
    weights = np.array([1, 4, 6, 4, 1]) / 16
    assert_close(
        vm.binomial(volume, radius=2, device=device),
        ndimage.correlate(exact, np.outer(weights, weights)[None], mode="nearest"),
        dtype,
    )


@pytest.mark.parametrize(("which", "signs"), [("bright", [1]), ("dark", [-1]), ("both", [1, -1])])
def test_outliers(device, which, signs):
    image = noise((21, 37), np.int16)
    median = ndimage.median_filter(image, 3, mode="nearest")
    far = np.any([sign * (image.astype(int) - median) > 9000 for sign in signs], 0)
    assert np.array_equal(vm.remove_outliers(image, 9000, which=which, device=device), np.where(far, median, image))


@pytest.mark.parametrize("kernel", [np.ones((2, 3)), np.ones(3), np.zeros((3, 3)), np.full((3, 3), np.nan)])
def test_a_bad_kernel_is_named(kernel):
    with pytest.raises(vm.ArgumentError, match="kernel"):
        vm.convolve(noise((4, 4)), kernel)


@pytest.mark.parametrize("kernel", [[[-1, 0, 1]], [[1, 1, 1]], [[-1, 3, -1]]])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_a_gradient_or_a_sum_is_not_clipped(device, kernel, dtype):
    image = noise((9, 37), dtype)
    exact = ndimage.correlate(image.astype(np.float32), kernel, mode="nearest")
    np.testing.assert_array_equal(vm.convolve(image, kernel, device=device), exact, strict=True)
    clipped = vm.convolve(image, kernel, out=np.empty_like(image), device=device)
    np.testing.assert_array_equal(clipped, exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max))
    assert vm.convolve(image, np.full((3, 3), 1 / 9), device=device).dtype == dtype
