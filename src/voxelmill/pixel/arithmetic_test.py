import numpy as np
import pytest

import voxelmill as vm
from support.machine import command
from support.samples import assert_close, noise

PAIRS = {
    "add": np.add,
    "subtract": np.subtract,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "blend": lambda a, b: (a + b) / 2,
}


@pytest.mark.small
@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("shape", [(), (7, 19), (3, 7, 19)])
def test_with_a_number_a_frame_or_a_stack(device, name, shape):
    stack, other = noise((3, 7, 19), np.uint16), noise(shape, np.uint16, seed=1)
    dtype = np.float32 if name in ("add", "subtract") else np.uint16
    assert_close(getattr(vm, name)(stack, other, device=device), PAIRS[name](stack.astype(float), other), dtype)


@pytest.mark.parametrize(
    ("first", "other", "dtype"),
    [
        ("u1", np.uint8([255, 1]), "f4"),
        ("i2", 0.5, "f4"),
        ("u2", 2**24 + 1, "i8"),
        ("u4", np.uint32([2**32 - 1, 1]), "i8"),
        ("i4", 0.5, "f8"),
    ],
)
def test_sums_and_differences_get_a_type_that_holds_them(first, other, dtype):
    image = np.array([np.iinfo(first).min, np.iinfo(first).max], first)
    np.testing.assert_array_equal(vm.add(image, other), (image.astype(float) + other).astype(dtype), strict=True)
    np.testing.assert_array_equal(vm.subtract(image, other), (image.astype(float) - other).astype(dtype), strict=True)


def test_a_named_type_saturates(device):
    image = np.uint16([5, 65530])
    np.testing.assert_array_equal(vm.add(image, 9, dtype="uint16", device=device), np.uint16([14, 65535]), strict=True)
    vm.subtract(image, 9, out=image, device=device)
    assert image.tolist() == [0, 65521]


def test_out_may_overlap_the_other_image(device):
    first, second = noise((2, 9, 200, 200))
    expected = first - second[0]
    assert np.array_equal(vm.subtract(first, second[0], out=second, memory="500K", device=device), expected)


@pytest.mark.parametrize("shape", [(), (191,), (173, 191), (3, 173, 191)])
def test_an_operand_repeats_over_a_large_stack(device, shape):
    stack, other = noise((3, 173, 191)), noise(shape, seed=1)
    assert np.array_equal(vm.subtract(stack, other, device=device), stack - other)


def test_tiled_equals_whole(device):
    stack, frame = noise((3, 70, 190)), noise((70, 190), seed=1)
    assert np.array_equal(vm.subtract(stack, frame, memory="30K", device=device), stack - frame)


def test_threshold_and_invert_keep_alpha(device):
    rgba = noise((5, 13, 4), np.uint8)
    assert np.array_equal(
        vm.threshold(rgba, 99, color=True, device=device), np.dstack([255 * (rgba[..., :3] > 99), rgba[..., 3]])
    )
    assert np.array_equal(vm.invert(rgba, color=True, device=device), np.dstack([~rgba[..., :3], rgba[..., 3]]))
    assert np.array_equal(vm.invert(rgba, device=device), ~rgba)


def test_flat_field_never_divides_by_nothing(device):
    stack, flats, dark = noise((2, 9, 11), np.uint16), noise((3, 9, 11), np.uint16, 1), noise((9, 11), np.uint8, 2)
    flats[:, 0, 0] = dark[0, 0]
    span = flats.mean(0) - dark
    expected = np.divide(stack - dark.astype(float), span, np.zeros(stack.shape), where=span > 1)
    dark[0, 0] += 1
    assert_close(vm.flat_field(stack, flats, dark=dark, device=device), expected, np.float32)


def test_rescale_between_types(device):
    image = noise((9, 11), np.uint16)
    assert_close(vm.rescale(image, np.uint8, device=device), image / 257, np.uint8)
    assert_close(
        vm.rescale(image, "float16", in_range=(1000, 3000), out_range=(-1, 1), device=device),
        image / 1000 - 2,
        np.float16,
        5e-4,
    )


def test_the_command_takes_a_number(tmp_path):
    np.save(tmp_path / "in.npy", np.uint8([[1, 250]]))
    command("add", tmp_path / "in.npy", tmp_path / "out.npy", "--other", 10)
    assert np.load(tmp_path / "out.npy").tolist() == [[11, 260]]
    assert "mean     125.5" in command("statistics", tmp_path / "in.npy").stdout


def test_a_shape_that_does_not_fit_is_named():
    with pytest.raises(vm.ArgumentError, match="other has shape 4x1"):
        vm.add(noise((4, 5)), noise((4, 1)))
