import numpy as np
import pytest
from skimage import color

import voxelmill as vm
from support.samples import noise


@pytest.mark.parametrize("dtype", [pytest.param(np.uint8, marks=pytest.mark.small), np.uint16, np.float64])
@pytest.mark.parametrize(("space", "tolerance"), [("hsv", 1e-5), ("lab", 1e-3)])
def test_there_and_back_against_scikit_image(device, dtype, space, tolerance):
    rgba = noise((7, 19, 4), dtype)
    rgba[0, 0], rgba[0, 1] = 0, rgba[0, 1, 0]
    unit = rgba / (1 if dtype == np.float64 else np.iinfo(dtype).max)
    there = getattr(vm, f"rgb_to_{space}")(rgba, device=device)
    np.testing.assert_allclose(there[..., :3], getattr(color, f"rgb2{space}")(unit[..., :3]), atol=tolerance)
    np.testing.assert_allclose(getattr(vm, f"{space}_to_rgb")(there, device=device), unit, atol=3e-5)


@pytest.mark.parametrize(("space", "tolerance"), [("hsv", 1e-5), ("lab", 1e-3)])
def test_many_pixels_from_dark_to_bright(device, space, tolerance):
    rgb = noise((181, 211, 3)) * np.geomspace(1e-4, 1, 211, dtype=np.float32)[:, None]
    there = getattr(vm, f"rgb_to_{space}")(rgb, device=device)
    np.testing.assert_allclose(there, getattr(color, f"rgb2{space}")(rgb.astype(float)), atol=tolerance)
    np.testing.assert_allclose(getattr(vm, f"{space}_to_rgb")(there, device=device), rgb, atol=3e-5)


def test_lab_of_colours_far_brighter_than_white(device):
    rgb = np.geomspace(1, 1e12, 99, dtype=np.float32)[None, :, None] * np.float32([1, 0.5, 0.1])
    np.testing.assert_allclose(vm.rgb_to_lab(rgb, device=device), color.rgb2lab(rgb.astype(float)), rtol=1e-4)


@pytest.mark.parametrize("name", ["rgb_to_hsv", "hsv_to_rgb", "rgb_to_lab", "lab_to_rgb"])
def test_nan_in_one_sample_spoils_its_pixel_alone(device, name):
    image = noise((5, 19, 4))
    expected = getattr(vm, name)(image, device=device)
    image[[0, 1, 2, 3], 7, [0, 1, 2, 3]] = np.nan
    expected[:3, 7, :3] = expected[3, 7, 3] = np.nan
    np.testing.assert_array_equal(getattr(vm, name)(image, device=device), expected)


def test_an_infinite_hue_is_no_colour(device):
    assert np.isnan(vm.hsv_to_rgb(np.float32([[[np.inf, 1, 1], [-np.inf, 1, 1]]]), device=device)).all()


@pytest.mark.parametrize("samples", [3, 4])
def test_a_range_includes_its_bounds(device, samples):
    image, low, high = noise((181, 211, samples), np.uint8), (10, 0, 100), (200, 128, 255)
    expected = ((image[..., :3] >= low) & (image[..., :3] <= high)).all(-1)
    assert np.array_equal(vm.in_range(image, low, high, device=device), 255 * expected)


@pytest.mark.small
def test_a_range_of_hue_may_wrap(device):
    hsv = noise((9, 21, 3))
    expected = ((hsv[..., 0] >= 0.8) | (hsv[..., 0] <= 0.2)) & (hsv[..., 1] >= 0.25)
    assert np.array_equal(vm.in_range(hsv, (0.8, 0.25, 0), (0.2, 1, 1), device=device), 255 * expected)


def test_swapping_keeps_alpha(device):
    rgba = noise((5, 9, 4), np.uint8)
    assert np.array_equal(vm.swap_channels(rgba, device=device), rgba[..., [2, 1, 0, 3]])
