"""Pictures of any image."""

import numpy as np
import pytest

import voxelmill as vm
from support.machine import command
from support.samples import noise


def stretched(values):
    ranked = np.sort(values[np.isfinite(values)])
    low, high = ranked[len(ranked) // 500], ranked[-1 - len(ranked) // 500]
    return np.nan_to_num(255 * ((values - low) / (high - low)).clip(0, 1))


@pytest.mark.parametrize(
    "dtype", ["uint8", "int16", "uint32", "int64", "float16", "float64", "complex64", "complex128"]
)
def test_the_middle_frame_gets_its_own_contrast(dtype):
    stack = (100 * noise((3, 5, 41, 57)) + 9).astype(dtype)
    np.testing.assert_allclose(vm.preview(stack), stretched(np.abs(stack[1, 2]).astype(float)), atol=0.51)


def test_a_large_frame_is_averaged_in_pieces(device, tmp_path):
    frame = noise((300, 450))
    np.save(tmp_path / "in.npy", frame)
    command("preview", tmp_path / "in.npy", tmp_path / "out.png", "--size", 150, "--memory", "100K", "--device", device)
    want = stretched(frame.reshape(100, 3, 150, 3).mean((1, 3)))
    np.testing.assert_allclose(vm.read(tmp_path / "out.png").data, want, atol=0.51)


def test_channels_get_their_colours_and_photographs_stay():
    data = noise((2, 30, 40))
    picture = vm.preview(vm.Image(data, "CYX", channel_colors=["#0000ff", "#ff8000"]))
    want = stretched(data[0])[..., None] * [0, 0, 1] + stretched(data[1])[..., None] * [1, 128 / 255, 0]
    np.testing.assert_allclose(picture.data, want, atol=0.51)
    photograph = noise((30, 40, 4), np.uint8)
    np.testing.assert_array_equal(vm.preview(photograph, color=True), photograph[..., :3])


def test_sections_have_true_proportions():
    z, y, x = np.indices((10, 40, 50))
    ball = np.float32(np.hypot(np.hypot(4 * (z - 4.5), y - 19.5), x - 24.5) < 12)
    sheet = vm.preview(vm.Image(ball, "ZYX", {"Z": 2, "Y": 0.5, "X": 0.5}), sections=True).data
    assert sheet.shape == (40, 50 + 4 + 50 + 4 + 40)
    for section in (sheet[:, :50], sheet[:, 54:104], sheet[:, 108:]):
        assert (section.any(0).sum(), section.any(1).sum()) == (24, 24)


def test_gaps_and_odd_images_spoil_nothing():
    frame = noise((20, 20), np.uint16) // 100
    frame[5] = 65535
    want = stretched(np.where(frame == 65535, np.nan, frame))
    np.testing.assert_allclose(vm.preview(vm.Image(frame, invalid_value=65535)).data, want, atol=0.51)
    one_point = np.zeros((60, 60))
    one_point[3, 4] = 1e-3
    np.testing.assert_array_equal(vm.preview(one_point), 255 * (one_point > 0))
    assert vm.preview(noise((40, 2, 50))).shape == (40, 50)
    assert vm.preview(np.arange(5)).tolist() == [[0, 64, 128, 191, 255]]
    assert vm.preview(np.full((2, 2), np.nan)).tolist() == [[0, 0], [0, 0]]
    with pytest.raises(vm.ArgumentError, match="nothing to show"):
        vm.preview(np.zeros((0, 4)))
