import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import NATIVE_TYPES, assert_close, noise


def reference(image, sigma):
    return ndimage.gaussian_filter(image.astype(float), sigma, mode="nearest")


@pytest.mark.parametrize("dtype", NATIVE_TYPES)
def test_each_native_type(device, dtype):
    stack = noise((2, 37, 301), dtype)
    assert_close(vm.gaussian(stack, sigma=1.2, device=device), reference(stack, (0, 1.2, 1.2)), dtype)


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (3, 2), (33, 244), (67, 1031)])
@pytest.mark.parametrize("sigma", [0, 2, 11])
def test_awkward_sizes(device, shape, sigma):
    image = noise(shape)
    assert_close(vm.gaussian(image, sigma=sigma, device=device), reference(image, sigma), np.float32)


@pytest.mark.small
@pytest.mark.parametrize("width", [8, 9])
def test_a_volume_with_a_sigma_for_each_axis(device, width):
    volume = noise((2, 5, 6, width), np.uint16)
    blurred = vm.gaussian(volume, sigma=(1.5, 0.4, 0.7), volume=True, device=device)
    assert_close(blurred, reference(volume, (0, 1.5, 0.4, 0.7)), np.uint16)


@pytest.mark.parametrize("shape", [pytest.param((2, 9, 35), marks=pytest.mark.small), (3, 131, 167)])
def test_wide_blurs_of_a_stack(device, shape):
    stack = noise(shape, np.int16)
    assert_close(vm.gaussian(stack, sigma=(6.7, 0.6), device=device), reference(stack, (0, 6.7, 0.6)), np.int16)


def test_nan_spreads_over_a_wide_window_alone(device):
    image = noise((90, 100))
    image[40, 50] = np.nan
    assert np.array_equal(np.isnan(vm.gaussian(image, sigma=6.7, device=device)), np.isnan(reference(image, 6.7)))


def test_colour_samples_stay_apart(device):
    picture = noise((21, 34, 3), np.uint8)
    blurred = vm.gaussian(picture, sigma=1.2, color=True, device=device)
    assert_close(blurred, reference(picture, (1.2, 1.2, 0)), np.uint8)


def test_a_volume_skips_the_channel_axis(device):
    image = vm.Image(noise((6, 2, 9, 11)), "ZCYX", {"X": 0.5, "Z": 2})
    blurred = vm.gaussian(image, sigma=1.2, volume=True, device=device)
    assert (blurred.axes, blurred.voxel_size_um) == (image.axes, image.voxel_size_um)
    assert_close(blurred.data, reference(image.data, (1.2, 0, 1.2, 1.2)), np.float32)


def test_tiled_equals_whole(device):
    image = noise((2, 300, 400))
    whole = vm.gaussian(image, sigma=2, device=device)
    assert np.array_equal(vm.gaussian(image, sigma=2, device=device, memory="200K"), whole)


@pytest.mark.parametrize("sigma", [-2, float("nan"), 1e9, (1, 2, 3), "wide"])
def test_a_bad_sigma_is_named(sigma):
    with pytest.raises(vm.Error, match="sigma"):
        vm.gaussian(noise((4, 4)), sigma=sigma)
