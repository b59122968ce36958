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


@pytest.mark.small
def test_a_range_of_hue_may_wrap(device):
    hsv = noise((9, 21, 3))
    expected = ((hsv[..., 0] >= 0.8) | (hsv[..., 0] <= 0.2)) & (hsv[..., 1] >= 0.25)
    assert np.array_equal(vm.in_range(hsv, (0.8, 0.25, 0), (0.2, 1, 1), device=device), 255 * expected)


def test_swapping_keeps_alpha(device):
    rgba = noise((5, 9, 4), np.uint8)
    assert np.array_equal(vm.swap_channels(rgba, device=device), rgba[..., [2, 1, 0, 3]])
