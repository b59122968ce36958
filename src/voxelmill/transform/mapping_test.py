"""Warps of volumes, through fields, and in tiles."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import assert_close, noise

KINDS = ["nearest", "linear", "cubic", "spline"]
SKEW = np.array(
    [
        [0.9713, 0.1617, -0.2113, 1.301731],
        [-0.1521, 1.0235, 0.0917, 2.609337],
        [0.0731, -0.0413, 0.9471, -0.618143],
        [0, 0, 0, 1],
    ]
)


def keys_weight(distance):
    d = np.abs(distance)
    return np.where(d < 1, 1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2)


def sampled(image, places, kind, fill=0):
    image, last = image.astype(float), np.reshape(image.shape, (-1, *[1] * image.ndim)) - 1
    if kind == "cubic":
        values = 0
        for steps in itertools.product(range(-1, 3), repeat=image.ndim):
            taps = np.floor(places).astype(int) + np.reshape(steps, last.shape)
            values = values + image[tuple(taps.clip(0, last))] * keys_weight(places - taps).prod(0)
    else:
        order = {"nearest": 0, "linear": 1, "spline": 3}[kind]
        values = ndimage.map_coordinates(np.pad(image, 14, "edge"), places + 14, order=order, mode="nearest")
    return values if fill is None else np.where(((places >= -0.5) & (places < last + 0.5)).all(0), values, fill)


def places_under(matrix, shape):
    return np.tensordot(matrix, [*np.indices(shape)[::-1], np.ones(shape)], 1)[2::-1]


def bent(shape, matrix, spacing, size=1.5):
    """A registration with a random field, and the places that it gives, by SciPy."""
    counts = [length // step + 1 for length, step in zip(shape, spacing, strict=True)]
    nodes = np.float32(size * np.random.default_rng(1).uniform(-1, 1, (len(shape) + 1, *counts)))
    among = [(along - 0.7) / step for along, step in zip(np.indices(shape), spacing, strict=True)]
    moves = [ndimage.map_coordinates(np.float64(layer), among, order=1, mode="nearest") for layer in nodes[:-1]]
    *places, divisor = np.tensordot(matrix, [*(np.indices(shape)[::-1] + moves), np.ones(shape)], 1)
    field = vm.Field(nodes.reshape(len(nodes), -1, *counts[-2:]), (0.7, 0.7, 0.7), (*spacing[::-1], 1)[:3])
    frames = [vm.Registration(matrix, field=field)]
    return vm.Alignment(frames, shape[-2:], planes=shape[0] * (len(shape) == 3))[0], np.array(places[::-1]) / divisor


@pytest.mark.parametrize("kind", KINDS)
def test_a_volume_against_scipy(device, kind):
    volume = noise((9, 14, 37))
    result = vm.warp(volume, SKEW, interpolation=kind, fill=-1, shape=(10, 11, 43), device=device)
    assert_close(result, sampled(volume, places_under(SKEW, (10, 11, 43)), kind, -1), np.float32, 1e-5)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_each_native_type_with_the_edge_repeated(device, dtype):
    volume = noise((5, 9, 21), dtype)
    result = vm.warp(volume, SKEW[:3], interpolation="cubic", clamp=True, device=device)
    assert_close(result, sampled(volume, places_under(SKEW, volume.shape), "cubic", None), dtype, 1e-5)


@pytest.mark.small
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 4, 19)])
def test_a_quarter_turn_about_x_is_exact(device, shape):
    volume = noise(shape)
    matrix = [[1, 0, 0, 0], [0, 0, -1, shape[1] - 1], [0, 1, 0, 0]]
    result = vm.warp(volume, matrix, shape=(shape[1], shape[0], shape[2]), device=device)
    assert np.array_equal(result, np.rot90(volume))


@pytest.mark.parametrize("kind", KINDS)
def test_a_field_under_a_homography(device, kind):
    image = noise((45, 83))
    matrix = np.array([[1.0371, 0.1013, -3.0177], [0.0523, 0.9071, 2.0291], [1.3e-3, -2.1e-3, 1]])
    found, places = bent(image.shape, matrix, (7, 12))
    assert_close(found.apply(image, interpolation=kind, device=device), sampled(image, places, kind), np.float32, 3e-5)
    assert np.allclose(found.displacement(), places - np.indices(image.shape), atol=1e-5)


@pytest.mark.parametrize("spacing", [(3, 5, 9), (2, 2, 1)])
def test_a_field_in_a_volume(device, spacing):
    volume = noise((8, 13, 40))
    found, places = bent(volume.shape, SKEW, spacing, 0.4)
    assert_close(found.apply(volume, device=device), sampled(volume, places, "cubic"), np.float32, 1e-5)
    assert np.allclose(found.displacement(), places - np.indices(volume.shape), atol=1e-5)


def test_labels_of_a_wide_type_keep_their_values(device):
    labels = 2**60 + noise((6, 9, 20), np.uint16).astype(np.uint64)
    expected = sampled(labels - np.uint64(2**60 - 1), places_under(SKEW, labels.shape), "nearest").astype(np.uint64)
    result = vm.warp(labels, SKEW, interpolation="nearest", device=device)
    assert np.array_equal(result, np.where(expected > 0, expected + np.uint64(2**60 - 1), 0))


@pytest.mark.parametrize("kind", ["cubic", "spline"])
def test_sparse_counts_keep_their_brightness(device, kind):
    counts = np.uint16(np.random.default_rng(0).poisson(0.3, (20, 40, 60)))
    shift = [[1, 0, 0, 0.5], [0, 1, 0, 0.5], [0, 0, 1, 0.5]]
    result = vm.warp(counts, shift, interpolation=kind, clamp=True, device=device)
    assert result.mean() == pytest.approx(counts.mean(), rel=0.03)


@pytest.mark.parametrize("kind", ["cubic", "spline"])
def test_tiles_of_a_volume_equal_the_whole(device, kind):
    volume = noise((90, 70, 80), np.uint16) // 4000
    found, _ = bent(volume.shape, SKEW, (20, 20, 20))
    whole = found.apply(volume, interpolation=kind, device=device)
    tiled = found.apply(volume, interpolation=kind, memory="6M" if kind == "spline" else "500K", device=device)
    assert np.array_equal(tiled, whole)


@pytest.mark.parametrize(("kind", "last_row"), [("cubic", [0, 0, 1]), ("spline", [0, 0, 1]), ("linear", [1e-4, 0, 1])])
def test_tiles_of_a_frame_equal_the_whole(device, kind, last_row):
    image = noise((600, 1100), np.uint16) // 4000
    matrix = [[0.9913, 0.0417, -31.3], [-0.0379, 1.0121, 17.7], last_row]
    whole = vm.warp(image, matrix, interpolation=kind, device=device)
    assert np.array_equal(
        vm.warp(image, matrix, interpolation=kind, memory="3M" if kind == "spline" else "1M", device=device), whole
    )


def test_each_volume_has_its_matrix_and_the_voxel_size_follows():
    stack = vm.Image(noise((2, 5, 6, 7)), "TZYX", {"Z": 3, "Y": 0.5, "X": 0.25})
    result = vm.warp(stack, [SKEW, np.eye(4)])
    assert_close(result.data[0], sampled(stack.data[0], places_under(SKEW, (5, 6, 7)), "linear"), np.float32, 1e-5)
    assert np.array_equal(result.data[1], stack.data[1])
    turned = vm.warp(stack, [[1, 0, 0, 2], [0, 0, 2, 0], [0, 1, 0, 1]])
    assert (turned.voxel_size_um, turned.origin_um) == ({"Z": 1, "Y": 3, "X": 0.25}, {"X": 0.5, "Z": 3})


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((4, 4), {"matrix": SKEW}, "warp"),
        ((4, 4, 4), {"matrix": np.ones((4, 4))}, "last row"),
        ((4, 4, 4), {"matrix": SKEW, "shape": (4, 4)}, "3 lengths"),
        ((4, 4, 4), {"matrix": np.eye(3), "volume": True}, "3x4 or 4x4"),
    ],
)
def test_what_does_not_fit_a_volume_is_named(shape, options, cause):
    with pytest.raises(vm.ArgumentError, match=cause):
        vm.warp(noise(shape), **options)
