import numpy as np
import pytest
from PIL import Image

import voxelmill as vm
from support.samples import assert_close, noise

VOLUME = noise((5, 7, 11), np.int64)


def test_flip_and_crop_are_exact(device):
    assert np.array_equal(vm.flip(VOLUME, "IX", device=device), VOLUME[::-1, :, ::-1])
    assert np.array_equal(vm.crop(VOLUME, (1, 2, 3), (2, 5, 4), device=device), VOLUME[1:3, 2:, 3:7])
    with pytest.raises(vm.ArgumentError, match="along axis X"):
        vm.crop(VOLUME, (0, 8), (2, 4))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("memory", [None, "4K"])
def test_pad_as_numpy_does(device, mode, memory):
    expected = np.pad(
        VOLUME, [(0, 0), (2, 17), (25, 0)], mode, **({"constant_values": -3} if mode == "constant" else {})
    )
    assert np.array_equal(vm.pad(VOLUME, (2, 25), (17, 0), mode, -3, device=device, memory=memory), expected)


@pytest.mark.parametrize(
    ("kind", "filter_"), [("nearest", Image.NEAREST), ("linear", Image.BILINEAR), ("cubic", Image.BICUBIC)]
)
@pytest.mark.parametrize("shape", [(75, 35), (25, 131)])
def test_resize_against_pillow(device, kind, filter_, shape):
    image = noise((43, 67))
    result = vm.resize(vm.Image(image, "YX", {"X": 1}), shape, kind, device=device)
    # Pillow drops the taps beyond an edge, where we repeat the edge.
    expected = np.array(Image.fromarray(image).resize(shape[::-1], filter_))
    np.testing.assert_allclose(result.data[4:-4, 4:-4], expected[4:-4, 4:-4], atol=1e-5)
    assert result.voxel_size_um == {"X": pytest.approx(67 / shape[1])}


@pytest.mark.small
@pytest.mark.parametrize("method", ["mean", "sum", "min", "max"])
def test_bin_and_reduce(device, method):
    volume, merge = noise((5, 7, 11), np.uint16), getattr(np, method)
    blocks = merge(volume[:4, :6, :10].astype(float).reshape(2, 2, 2, 3, 5, 2), (1, 3, 5))
    assert_close(vm.bin(volume, (2, 3, 2), method, device=device), blocks, np.float32 if method == "sum" else np.uint16)
    for axis, letter in enumerate("ZYX"):
        result = vm.reduce(vm.Image(volume, "ZYX"), letter, method, device=device)
        assert result.axes == "ZYX".replace(letter, "")
        assert_close(
            result.data, merge(volume.astype(float), axis), np.float32 if method in ("mean", "sum") else np.uint16
        )


def test_tiled_equals_whole(device):
    image = noise((2, 90, 130, 3))
    whole = vm.resize(image, (200, 41), color=True, device=device)
    assert np.array_equal(vm.resize(image, (200, 41), color=True, device=device, memory="60K"), whole)
