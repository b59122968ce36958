"""Blending at given positions, against a plain sum over the tiles."""

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.mosaics import cut_tiles, stage_grid, texture

KERNELS = {
    "nearest": lambda d: 1.0 * ((d > -0.5) & (d <= 0.5)),
    "linear": lambda d: (1 - abs(d)).clip(0),
    "cubic": lambda d: np.select(
        [abs(d) < 1, abs(d) < 2], [1.5 * abs(d) ** 3 - 2.5 * d**2 + 1, -0.5 * abs(d) ** 3 + 2.5 * d**2 - 4 * abs(d) + 2]
    ),
}


def blended(tiles, positions, shape, interpolation="cubic", flat=None, dark=0, blend=True, fill=0):
    total, weights = np.zeros(shape), np.zeros(shape)
    for tile, position in zip(tiles, positions, strict=True):
        value, weight, places = 1.0 * tile, 1, []
        for axis, (start, length) in enumerate(zip(position, tile.shape, strict=True)):
            at, taps = np.arange(shape[axis]) - start, np.arange(-2, length + 2)
            matrix = KERNELS[interpolation](at[:, None] - taps)
            value = np.moveaxis(np.tensordot(matrix, value.take(taps.clip(0, length - 1), axis), (1, axis)), 0, axis)
            weight = np.multiply.outer(weight, np.minimum(at + 0.5, length - 0.5 - at).clip(0))
            places.append(at / (length - 1))
        if flat is not None:
            at = np.meshgrid(*(p * (n - 1) for p, n in zip(places[-2:], flat.shape, strict=True)), indexing="ij")
            shading = ndimage.map_coordinates((flat - dark) / (flat - dark).mean(), at, order=1, mode="nearest")
            value = (value - dark) / shading + dark
        if blend:
            total, weights = total + weight * value, weights + weight
        else:
            total, weights = np.where(weight > weights, weight * value, total), np.maximum(weights, weight)
    return np.where(weights > 0, total / weights.clip(1e-30), fill)


def scattered(shape, dtype, count=4, seed=0):
    """Positions are odd multiples of 1/64 from the first, and not within the 0.03 px that count as whole."""
    rng = np.random.default_rng(seed)
    positions = rng.integers(0, shape, (count, len(shape))) + rng.integers(2, 30, (count, len(shape))) / 32 + 1 / 64
    positions[0] = 0
    return rng.uniform(20, 200, (count, *shape)).astype(dtype), positions


@pytest.mark.small
@pytest.mark.parametrize(("shape", "dtype"), [((7, 19), "uint16"), ((3, 5, 6), "float32")])
def test_blending_with_a_flat(device, shape, dtype):
    tiles, positions = scattered(shape, dtype)
    flat = np.random.default_rng(1).uniform(80, 120, (3, 4))
    whole, placed = vm.stitch(
        tiles, positions_px=positions, refine=False, shading=flat, dark=10, fill=-1, dtype="float32", device=device
    )
    np.testing.assert_allclose(placed.positions_px - placed.positions_px[0], positions)
    np.testing.assert_allclose(
        whole, blended(tiles, placed.positions_px, whole.shape, "cubic", flat, 10, fill=-1), atol=2e-3
    )


@pytest.mark.parametrize(
    ("interpolation", "blend", "dtype"),
    [("nearest", False, "uint8"), ("linear", True, "int16"), ("cubic", True, "float64")],
)
def test_every_way_to_sample(device, interpolation, blend, dtype):
    tiles, positions = scattered((33, 71), dtype, 6, seed=2)
    options = {"interpolation": interpolation, "blend": blend}
    whole, placed = vm.stitch(tiles, positions_px=positions, refine=False, shading="none", device=device, **options)
    assert whole.dtype == dtype
    want = blended(tiles, placed.positions_px, whole.shape, **options)
    np.testing.assert_allclose(whole, want, atol=1e-3 if dtype == "float64" else 0.501)


def test_pieces_equal_the_whole(device):
    tiles, positions = scattered((5, 60, 70), "uint16", 5)
    options = {"positions_px": positions, "refine": False, "shading": np.array([[5, 6], [7, 9.0]]), "device": device}
    np.testing.assert_array_equal(vm.stitch(tiles, memory="100K", **options)[0], vm.stitch(tiles, **options)[0])


def test_tiles_cut_from_an_image_give_it_back(device):
    scene, places = np.uint16(1000 * texture((130, 150))), np.int64(stage_grid((2, 2), (50, 60)))
    tiles = np.array([scene[y : y + 80, x : x + 90] for y, x in places])
    whole, placed = vm.stitch(tiles, positions_px=np.add(places, [[0, 0], [2, -3], [-4, 1], [3, 3]]), device=device)
    np.testing.assert_array_equal(whole, scene, strict=True)
    assert placed.shading is None


def test_another_tile_fills_a_gap(device):
    tiles = np.full((2, 8, 20), 50, np.uint16)
    tiles[0, 3] = 65535
    image = vm.Image(tiles, "MYX", invalid_value=65535)
    whole, _ = vm.stitch(image, positions_px=[[0, 0], [0, 12]], refine=False, device=device)
    want = np.full((8, 32), 50)
    want[3, :12] = whole.invalid_value
    np.testing.assert_array_equal(whole.data, want)


def test_channels_times_and_colours_keep_their_axes_and_meaning(device):
    places = stage_grid((1, 2), (0, 41.25)) + 3
    tiles = cut_tiles(texture((60, 120)), places, (50, 60))
    gains = np.arange(1, 13).reshape(2, 1, 2, 1, 1, 3)
    stage = [{"Y": 100, "X": 200}, {"Y": 100, "X": 220}]
    image = vm.Image(
        np.float32(gains * tiles[:, None, :, :, None]),
        "TMCYXS",
        {"Y": 0.5, "X": 0.5},
        2,
        ["a", "b"],
        tile_positions_um=stage,
    )
    whole, placed = vm.stitch(image, device=device)
    np.testing.assert_allclose(placed.positions_px, places - 3, atol=0.02)
    assert (whole.axes, whole.time_step_s, list(whole.channel_names)) == ("TCYXS", 2, ["a", "b"])
    assert (whole.origin_um, list(whole.tile_positions_um)) == ({"Y": 100, "X": 200}, [])
    np.testing.assert_allclose(whole.data, gains[:, 0] * whole.data[0, 0, :, :, :1], rtol=1e-5)
