"""PNG and JPEG against OpenCV and Pillow."""

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import voxelmill as vm
from support.files import assert_image, cut
from support.samples import noise

SMOOTH = cv2.resize(noise((4, 6, 3), "u1"), (53, 37))


def swapped(data):
    """Between RGB and OpenCV's order."""
    return data if data.ndim == 2 else data[..., [2, 1, 0, 3][: data.shape[2]]]


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("shape", [(37, 53), (1, 1), (37, 53, 3), (37, 53, 4)])
def test_png(tmp_path, shape, dtype):
    data, axes = noise(shape, dtype), "YXS"[: len(shape)]
    cv2.imwrite(tmp_path / "theirs.png", swapped(data))
    assert_image(vm.read(tmp_path / "theirs.png"), data, axes)
    vm.write(tmp_path / "ours.png", vm.Image(data, axes))
    np.testing.assert_array_equal(swapped(cv2.imread(tmp_path / "ours.png", cv2.IMREAD_UNCHANGED)), data, strict=True)
    with PIL.Image.open(tmp_path / "ours.png") as file:
        assert file.info["Software"].startswith("voxelmill")


def test_png_palette(tmp_path):
    path, picture = tmp_path / "a.png", PIL.Image.fromarray(SMOOTH).quantize(11)
    picture.save(path)
    with pytest.warns(vm.VoxelmillWarning, match="palette"):
        assert_image(vm.read(path), np.asarray(picture), "YX")
    assert_image(vm.read(path, "colors"), np.asarray(picture.convert("RGB")), "YXS")


def test_an_animation_is_not_one_frame(tmp_path):
    frames = [PIL.Image.fromarray(SMOOTH[..., i]) for i in range(3)]
    frames[0].save(tmp_path / "a.png", save_all=True, append_images=frames[1:])
    with pytest.raises(vm.FormatError, match="animated"):
        vm.read(tmp_path / "a.png")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_jpeg_orientation(tmp_path, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(SMOOTH).save(tmp_path / "a.jpg", exif=exif, progressive=orientation > 4)
    with PIL.Image.open(tmp_path / "a.jpg") as file:
        upright = np.asarray(PIL.ImageOps.exif_transpose(file))
    np.testing.assert_allclose(vm.read(tmp_path / "a.jpg").data.astype(int), upright, atol=2)


def test_opencv_reads_our_jpeg(tmp_path):
    vm.write(tmp_path / "a.jpg", SMOOTH, color=True, quality=100)
    np.testing.assert_allclose(swapped(cv2.imread(tmp_path / "a.jpg")).astype(int), SMOOTH, atol=4)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_truncated(tmp_path, name):
    vm.write(tmp_path / name, noise((64, 64), "u1"))
    cut(tmp_path / name, 0.9)
    with pytest.raises(vm.FormatError, match="is truncated"):
        vm.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.png", noise((5, 5)), "cannot hold float32"),
        ("a.jpg", SMOOTH, "one frame"),
        ("a.bmp", SMOOTH, "which format"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, name, data, cause):
    with pytest.raises(vm.ArgumentError, match=cause):
        vm.write(tmp_path / name, data)
    assert not list(tmp_path.iterdir())
