import itertools

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import noise

MODES = {"clamp": "nearest", "border": "grid-constant", "repeat": "grid-wrap", "mirror": "reflect"}
TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float16", "float32"]
SHAPES = [(67,), (19, 67), (31, 19, 67)]


def points_around(shape, count=400):
    """Inside and far outside, and never so near a texel's edge that rounding picks the side."""
    rng = np.random.default_rng(1)
    cells = rng.integers(-2 * max(shape), 3 * max(shape), (count, len(shape)))
    cells[: count // 2] = rng.integers(-1, np.array(shape[::-1]) + 1, (count // 2, len(shape)))
    return (cells + rng.uniform(0.01, 0.99, cells.shape)).astype(np.float32)


def reference(texels, points, filter="linear", address="clamp"):
    order = int(filter != "nearest")
    return ndimage.map_coordinates(texels.astype(float), points.T[::-1] - 0.5, order=order, mode=MODES[address])


def assert_near(values, exact, tolerance=1e-6):
    assert (values.dtype, values.shape) == (np.float32, exact.shape)
    np.testing.assert_allclose(values, exact, rtol=0, atol=tolerance * np.abs(exact).max())


@pytest.mark.parametrize(
    ("shape", "filter", "address"),
    [
        *itertools.product([(11, 19, 67)], ["nearest", "linear"], MODES),
        ((67,), "linear", "mirror"),
        ((1,), "nearest", "border"),
        pytest.param((5, 7), "linear", "border", marks=pytest.mark.small),
        ((1, 9), "linear", "repeat"),
    ],
)
def test_filters_and_addresses(device, shape, filter, address):
    texels, points = noise(shape), points_around(shape)
    texture = vm.Texture(texels, filter, address, device=device)
    assert texture.in_hardware == (device != "cpu")
    assert_near(texture.sample(points), reference(texels, points, filter, address), 2e-6)


@pytest.mark.parametrize(("shape", "address"), [((67,), "clamp"), ((19, 67), "repeat"), ((7, 19, 9), "border")])
def test_the_hardware_filter_is_within_its_eight_bits(device, shape, address):
    texels, points = noise(shape), points_around(shape)
    values = vm.Texture(texels, "hardware", address, device=device).sample(points)
    assert_near(values, reference(texels, points, "linear", address), len(shape) / 256)


def test_normalised_coordinates_and_an_address_for_each_axis(device):
    texels, points = noise((16, 32)), points_around((16, 32))
    texture = vm.Texture(texels, address=("repeat", "clamp"), normalized_coordinates=True, device=device)
    clamped = np.stack([points[:, 0], points[:, 1].clip(0.5, 15.5)], axis=1)
    assert_near(texture.sample(points / (32, 16)), reference(texels, clamped, address="repeat"))


@pytest.mark.parametrize(
    ("dtype", "normalized"), [(name, False) for name in TYPES] + [(name, True) for name in TYPES[:4]]
)
def test_each_type(device, dtype, normalized):
    texels, points = noise((9, 13, 4), dtype), points_around((9, 13))
    exact = np.maximum(texels / np.iinfo(dtype).max, -1) if normalized else texels
    values = vm.Texture(texels, order="rgba", normalized_values=normalized, device=device).sample(points)
    assert_near(values, np.stack([reference(exact[..., c], points) for c in range(4)], axis=1))


@pytest.mark.parametrize(
    ("order", "read"),
    [
        ("r", [0]),
        ("rg", [0, 1]),
        ("rgb", [0, 1, 2]),
        ("bgra", [2, 1, 0, 3]),
        ("argb", [1, 2, 3, 0]),
        ("intensity", [0] * 4),
    ],
)
def test_each_channel_order(device, order, read):
    texels, points = noise((9, 13, max(read) + 1), np.uint8), points_around((9, 13))
    texture = vm.Texture(texels, address="border", order=order, color=True, normalized_values=True, device=device)
    exact = [reference(texels[..., c] / 255, points, address="border") for c in read]
    assert_near(texture.sample(points), np.stack(exact, axis=1))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_round_trips_are_exact(device, shape, channels):
    for dtype in TYPES:
        texels = noise((*shape, channels), dtype)
        assert np.array_equal(vm.Texture(texels, color=True, device=device).download(), texels)


@pytest.mark.parametrize("order", ["rgb", "bgra"])
def test_strided_and_streamed_transfers(device, order):
    first, second = noise((2, 67, 19, len(order)), np.uint8)[:, ::-1].swapaxes(1, 2)
    texture, queue = vm.Texture(first, order=order, device=device).zeros_like(), vm.Queue(device)
    assert (texture.shape, texture.order, texture.download().any()) == (first.shape, order, False)
    texture.upload(first, queue)
    pending = texture.download_later(queue=queue)
    texture.upload(second, queue)
    out = np.ones((19, 134, len(order)), np.uint8)
    texture.download(out[:, ::2])
    assert np.array_equal(pending.result(), first)
    assert pending.done()
    assert np.array_equal(out[:, ::2], second)
    assert (out[:, 1::2] == 1).all()


def test_layers_keep_their_own_sizes(device):
    layers = [noise((5, 12, 3), np.uint8), noise((9, 7, 4), np.uint8, 1), noise((1, 1, 4), np.uint8, 2)]
    texture = vm.Texture(layers, address="repeat", kind="layered", color=True, normalized_values=True, device=device)
    layers[0] = np.dstack([layers[0], np.full((5, 12), 255, np.uint8)])
    padded = [np.pad(layer, ((0, 9 - len(layer)), (0, 12 - layer.shape[1]), (0, 0)), "wrap") for layer in layers]
    assert np.array_equal(texture.download(), padded)
    points = points_around((9, 12))
    for asked, layer in [(-3, 0), (0.4, 0), (0.6, 1), (7, 2)]:
        exact = [reference(layers[layer][..., c] / 255, points, address="repeat") for c in range(4)]
        assert_near(texture.sample(np.c_[points, np.full(len(points), asked)]), np.stack(exact, axis=1))


def test_no_layers_give_one_of_zeros(device):
    assert np.array_equal(vm.Texture([], kind="layered", device=device).download(), np.zeros((1, 128, 128, 4)))


@pytest.mark.parametrize("filter", ["nearest", "linear"])
def test_a_cubemap(device, filter):
    faces, directions = noise((6, 8, 8)), np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    directions[:3] = [(1, 1, 0.3), (0.3, -1, 1), (-1, 1, -1)]
    exact = []
    for x, y, z in directions.astype(float):
        axis = np.argmax(np.abs([x, y, z]))
        face, most = 2 * axis + ([x, y, z][axis] < 0), abs([x, y, z][axis])
        s, t = [(-z, -y), (z, -y), (x, z), (x, -z), (x, -y), (-x, -y)][face]
        exact.append(reference(faces[face], (np.array([[s, t]]) / most + 1) * 4, filter)[0])
    assert_near(vm.Texture(faces, filter, kind="cubemap", device=device).sample(directions), np.array(exact), 3e-6)


@pytest.mark.parametrize("shape", [(67,), (19, 67), (19, 64), (3, 5, 7)])
def test_a_texture_in_place_follows_its_array(device, shape):
    texels, points = noise(shape), points_around(shape)
    array = vm.DeviceArray.zeros(shape, device=device)
    texture = vm.Texture(array, copy=False)
    vm.gaussian(texels.reshape(-1, shape[-1]), sigma=0, out=array) if len(shape) == 2 else texture.upload(texels)
    assert_near(texture.sample(points), reference(texels, points), 2e-6)
    assert np.array_equal(array, texels)
    assert texture.in_hardware == ((shape == (67,) and device != "cpu") or (shape, device) == ((19, 64), "cuda"))


def test_a_texture_over_strided_host_memory():
    whole = noise((20, 30))
    texture, points = vm.Texture(whole[::-2, 3:20], copy=False), points_around((10, 17))
    whole *= 2
    assert_near(texture.sample(points), reference(whole[::-2, 3:20], points))


def test_points_of_any_shape_place_and_value(device):
    texture = vm.Texture(np.array([1, np.inf, 3], np.float32), device=device)
    assert texture.sample([0.5, -np.inf, np.nan, 1e30, 2.5]).tolist() == [1, 1, 1, 3, 3]
    assert texture.sample(np.zeros((0, 4, 1))).shape == (0, 4)
    values = texture.sample(vm.DeviceArray(np.zeros((2, 3, 1)), device))
    assert (type(values), values.device, np.asarray(values).tolist()) == (vm.DeviceArray, texture.device, [[1] * 3] * 2)


def test_the_query_tells_the_truth(device):
    support = vm.texture_support(device)
    for order, dtype in itertools.product(["r", "rg", "rgba", "argb"], ["uint8", "float32"]):
        texture = vm.Texture(np.zeros((2, 2, len(order)), dtype), order=order, color=True, device=device)
        assert texture.in_hardware == ((order, dtype, False) in support.formats)
    with pytest.raises(vm.ArgumentError, match=f"data has shape.*width of at most {support.largest[0]}"):
        vm.Texture(np.broadcast_to(np.uint8(0), (1, support.largest[0] + 1)), device=device)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (np.zeros((4, 4)), {}, "data is float64"),
        (np.zeros((4, 4), "c8"), {}, "data is complex64"),
        (np.zeros((4, 0), "f4"), {}, "data has shape"),
        (np.zeros((2, 2, 2, 2), "f4"), {}, "data has shape"),
        (np.zeros((4, 4, 5), "f4"), {"color": True}, "data has 5 channels"),
        (np.zeros((4, 4, 3), "f4"), {"order": "bgra"}, "order is bgra"),
        (np.zeros((4, 4), "f4"), {"kind": "3d"}, "kind is 3d"),
        (np.zeros((6, 4, 5), "f4"), {"kind": "cubemap"}, "six square"),
        (np.zeros(4, "i4"), {"normalized_values": True}, "normalized_values"),
        (np.zeros(4, "u1"), {"filter": "hardware"}, "filter is hardware"),
        (np.zeros(4, "f4"), {"filter": "cubic"}, "filter"),
        (np.zeros(4, "f4"), {"address": "wrap"}, "address"),
        (np.zeros(4, ">f4"), {"copy": False}, "copy is off"),
        ([np.zeros((2, 2), "f4"), np.zeros((2, 2), "u1")], {"kind": "layered"}, "layers must have one type"),
    ],
)
def test_a_bad_texture_is_named(data, options, cause):
    with pytest.raises(vm.ArgumentError, match=cause):
        vm.Texture(data, **options, device="cpu")


def test_bad_transfers_are_named(device):
    texture = vm.Texture(noise((4, 5)), device=device)
    for call, cause in [
        (lambda: texture.upload(noise((5, 4))), "data is 5x4"),
        (lambda: texture.download(np.zeros((4, 5))), "out is 4x5 float64"),
        (lambda: texture.sample(noise((7, 3))), "points is 7x3"),
    ]:
        with pytest.raises(vm.ArgumentError, match=cause):
            call()
