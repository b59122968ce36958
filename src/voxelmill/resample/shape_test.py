import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import voxelmill as vm
from support.samples import NATIVE_TYPES, assert_close, noise

VOLUME = noise((5, 7, 11), np.int64)


def test_flip_and_crop_are_exact(device):
    assert np.array_equal(vm.flip(VOLUME, along="IX", device=device), VOLUME[::-1, :, ::-1])
    assert np.array_equal(vm.crop(VOLUME, (1, 2, 3), shape=(2, 5, 4), device=device), VOLUME[1:3, 2:, 3:7])
    with pytest.raises(vm.ArgumentError, match="along axis X"):
        vm.crop(VOLUME, (0, 8), shape=(2, 4))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("memory", [None, "4K"])
def test_pad_as_numpy_does(device, mode, memory):
    expected = np.pad(
        VOLUME, [(0, 0), (2, 17), (25, 0)], mode, **({"constant_values": -3} if mode == "constant" else {})
    )
    assert np.array_equal(
        vm.pad(VOLUME, (2, 25), after=(17, 0), mode=mode, fill=-3, device=device, memory=memory), expected
    )


@pytest.mark.parametrize(
    ("kind", "filter_"), [("nearest", Image.NEAREST), ("linear", Image.BILINEAR), ("cubic", Image.BICUBIC)]
)
@pytest.mark.parametrize("shape", [(75, 35), (25, 131)])
def test_resize_against_pillow(device, kind, filter_, shape):
    image = noise((43, 67))
    result = vm.resize(vm.Image(image, "YX", {"X": 1}), shape, interpolation=kind, device=device)
    # Pillow drops the taps beyond an edge, where we repeat the edge.
    expected = np.array(Image.fromarray(image).resize(shape[::-1], filter_))
    np.testing.assert_allclose(result.data[4:-4, 4:-4], expected[4:-4, 4:-4], atol=1e-5)
    assert result.voxel_size_um == {"X": pytest.approx(67 / shape[1])}


@pytest.mark.small
@pytest.mark.parametrize("method", ["mean", "sum", "min", "max"])
def test_bin_and_reduce(device, method):
    volume, merge = noise((5, 7, 11), np.uint16), getattr(np, method)
    blocks = merge(volume[:4, :6, :10].astype(float).reshape(2, 2, 2, 3, 5, 2), (1, 3, 5))
    assert_close(
        vm.bin(volume, (2, 3, 2), method=method, device=device), blocks, np.float32 if method == "sum" else np.uint16
    )
    for axis, letter in enumerate("ZYX"):
        result = vm.reduce(vm.Image(volume, "ZYX"), along=letter, method=method, device=device)
        assert result.axes == "ZYX".replace(letter, "")
        assert_close(
            result.data, merge(volume.astype(float), axis), np.float32 if method in ("mean", "sum") else np.uint16
        )


@pytest.mark.parametrize("dtype", NATIVE_TYPES)
@pytest.mark.parametrize("method", ["mean", "max"])
@pytest.mark.parametrize(("factor", "samples"), [(2, 1), (2, 3), (3, 8), (4, 1), (4, 9), (7, 3), (601, 1), (100, 4)])
def test_bins_of_long_rows(device, dtype, method, factor, samples):
    image = noise((38, 1300, samples), dtype)
    blocks = image[:, : 1300 // factor * factor].astype(float).reshape(19, 2, -1, factor, samples)
    result = vm.bin(image, (2, factor), method=method, color=True, device=device)
    assert_close(result, getattr(np, method)(blocks, (1, 3)), dtype)


@pytest.mark.parametrize("samples", [1, 3])
def test_enlarging_repeats_the_edge(device, samples):
    image = noise((21, 333, samples))
    exact = ndimage.zoom(image.astype(float), (50 / 21, 901 / 333, 1), order=1, mode="nearest", grid_mode=True)
    assert_close(vm.resize(image, (50, 901), color=True, device=device), exact, np.float32)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((1, 1, 1), (2, 5, 7)),
        ((3, 6, 2), (3, 6, 90)),
        ((5, 7, 70), (3, 9, 18)),
        ((2, 3, 9001), (2, 5, 17003)),
        ((9, 5, 3), (4, 11, 3)),
        ((9, 5, 31), (40, 11, 31)),
        pytest.param((2, 20, 70), (2, 35, 131), marks=pytest.mark.small),
    ],
)
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_resizing_volumes_of_awkward_shapes(device, dtype, before, after):
    volume = noise(before, dtype)
    exact = ndimage.zoom(volume.astype(float), np.divide(after, before), order=1, mode="nearest", grid_mode=True)
    assert_close(vm.resize(volume, after, antialias=False, device=device), exact, dtype)


def test_nan_reaches_only_the_results_that_weigh_it(device):
    image = np.ones((9, 50), np.float32)
    image[4, 20] = np.nan
    expected = np.ones((27, 150))
    expected[11:16, 59:64] = np.nan
    np.testing.assert_allclose(vm.resize(image, (27, 150), device=device), expected, rtol=1e-6)


@pytest.mark.parametrize(("method", "merge"), [("min", np.fmin), ("max", np.fmax)])
def test_a_bin_passes_over_nan(device, method, merge):
    image = noise((18, 402))
    image[image < 0.7], image[:2, 9:30], image[4:6, 9:30] = np.nan, np.inf, -np.inf
    expected = merge.reduce(image.reshape(9, 2, 134, 3), (1, 3))
    np.testing.assert_array_equal(vm.bin(image, (2, 3), method=method, device=device), expected)


@pytest.mark.parametrize("dtype", [*NATIVE_TYPES, np.int64])
def test_the_nearest_pixel_is_taken_as_it_is(device, dtype):
    image = noise((19, 310), dtype)
    if dtype == np.float32:
        image[2:6, 30:50] = [[-0.0], [np.inf], [-np.inf], [1e-42]]
    rows, columns = ((2 * np.arange(after) + 1) * before // (2 * after) for before, after in ((19, 45), (310, 97)))
    assert (
        vm.resize(image, (45, 97), interpolation="nearest", device=device).tobytes()
        == image[np.ix_(rows, columns)].tobytes()
    )


def test_the_nearest_pixel_of_a_very_long_row():
    row = np.zeros((1, 2**30 + 6), np.uint8)
    row[0, (2 * np.arange(5) + 1) * row.size // 10] = [1, 2, 3, 4, 5]
    assert vm.resize(row, (1, 5), interpolation="nearest", device="cpu").tolist() == [[1, 2, 3, 4, 5]]


@pytest.mark.parametrize(
    ("operation", "options"), [("resize", {"shape": (1, 5)}), ("bin", {"factor": (1, 2)}), ("reduce", {"along": "X"})]
)
def test_a_row_too_long_to_merge_is_refused_at_once(operation, options):
    row = np.broadcast_to(np.uint8(0), (1, 2**40))
    with pytest.raises(vm.ArgumentError, match=f"{operation} cannot take an axis of length {2**40}"):
        getattr(vm, operation)(row, **options, device="cpu")


@pytest.mark.parametrize("along", ["Z", "X"])
def test_a_projection_passes_over_nan(device, along):
    volume = noise((3, 20, 300))
    volume[volume < 0.5], volume[:, 3], volume[:, 7] = np.nan, np.nan, -np.inf
    result = vm.reduce(vm.Image(volume, "ZYX"), along=along, device=device)
    np.testing.assert_array_equal(result.data, np.fmax.reduce(volume, "ZYX".index(along)))


def test_tiled_equals_whole(device):
    image = noise((2, 90, 130, 3))
    whole = vm.resize(image, (200, 41), color=True, device=device)
    assert np.array_equal(vm.resize(image, (200, 41), color=True, device=device, memory="60K"), whole)
