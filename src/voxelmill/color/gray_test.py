import numpy as np
import pytest

import voxelmill as vm
from support.samples import NATIVE_TYPES, assert_close, noise

LUMA = [0.2126, 0.7152, 0.0722]


@pytest.mark.small
@pytest.mark.parametrize("dtype", [*NATIVE_TYPES, np.float64])
@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 7, 19, 3), (5, 27, 4)])
def test_against_a_dot_product(device, dtype, shape):
    rgb = noise(shape, dtype)
    assert_close(vm.gray(rgb, device=device), rgb[..., :3].astype(float) @ LUMA, dtype)


def test_white_stays_white_and_sums_saturate(device):
    white = np.full((200, 3), 255, np.uint8)
    assert (vm.gray(white, device=device) == 255).all()
    assert (vm.gray(white, weights=(2, 2, 2), device=device) == 255).all()
    assert (vm.gray(white, weights=(-1, 0, 0), device=device) == 0).all()
    assert (vm.gray(white, weights=(0.5, 0.5, 0.003), device=device) == 255).all()


@pytest.mark.parametrize("start", [0, 1])
def test_a_result_larger_than_the_cache(device, start):
    row = noise((4099, 3), np.uint8)
    out = np.zeros(4100 * 4099 + 65, np.uint8)
    out = out[-out.ctypes.data % 64 + start :][: 4100 * 4099].reshape(4100, 4099)
    vm.gray(np.tile(row, (4100, 1, 1)), out=out, device=device)
    assert_close(out[0], row @ LUMA, np.uint8)
    assert (out == out[0]).all()


@pytest.mark.small
def test_kept_as_rgb_with_its_alpha(device):
    rgba = noise((5, 9, 4), np.uint8)
    expected = np.dstack([vm.gray(rgba, device=device)] * 3 + [rgba[..., 3]])
    assert np.array_equal(vm.gray(rgba, keep_rgb=True, device=device), expected)


def test_an_image_loses_its_colour_axis_wherever_it_is(device):
    planar = vm.Image(noise((3, 8, 9)), "SYX", {"X": 2})
    result = vm.gray(planar, device=device)
    assert (result.axes, result.voxel_size_um) == ("YX", {"X": 2})
    assert_close(result.data, np.tensordot(LUMA, planar.data, 1), np.float32)


@pytest.mark.parametrize("image", [noise((4, 5)), vm.Image(noise((4, 5, 3)), "ZYX")])
def test_colour_is_not_guessed(image):
    with pytest.raises(vm.ArgumentError, match="colour samples"):
        vm.gray(image)


def test_dtype_keeps_the_fractions():
    rgb = noise((7, 19, 3), np.uint8)
    assert_close(vm.gray(rgb, dtype="float32"), rgb @ LUMA, np.float32)
