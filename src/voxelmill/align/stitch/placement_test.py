"""Finding the tiles' positions and shading, which is done on the host whatever the device."""

import re

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.mosaics import cut_tiles, errors, mosaic, stage_grid, texture

# At 300 counts, the Cramér-Rao bound of a link is 0.033 px. This is three times that.
NOISE_LIMIT = 0.1


@pytest.fixture(scope="module")
def nine():
    return mosaic()


def test_positions_are_found_to_a_fraction_of_a_pixel(nine):
    tiles, stage, places = nine
    _, placed = vm.stitch(tiles, positions_px=stage)
    assert errors(placed.positions_px, places).max() < NOISE_LIMIT
    assert (placed.ok.all(), placed.stage_correction, placed.shading) == (True, "", None)


def test_bright_tiles_show_no_bias():
    tiles, stage, places = mosaic(dose=20000)
    assert errors(vm.stitch(tiles, positions_px=stage)[1].positions_px, places).max() < 0.02


def test_the_uncertainty_holds():
    ratios = []
    for seed in range(8):
        tiles, stage, places = mosaic(dose=(8, 30, 1000)[seed % 3], seed=seed)
        _, placed = vm.stitch(tiles, positions_px=stage, shading="none")
        ratios += list(errors(placed.positions_px, places) / placed.uncertainty_px)
    assert np.mean(np.array(ratios) < 2) >= 0.95
    assert np.median(ratios) > 0.3


def test_large_tiles_are_searched_in_blocks():
    rng = np.random.default_rng(1)
    scene = np.float32(100 * texture((1130, 1900)))
    tiles = np.array([scene[:1100, :1100], scene[23:1123, 771:1871]])
    _, placed = vm.stitch(np.uint8(rng.poisson(tiles)), grid=(1, 2), overlap=0.25)
    assert errors(placed.positions_px, [[0, 0], [23, 771]]).max() < 0.02


def test_volumes():
    tiles, stage, places = mosaic((2, 1, 2), (36, 40, 48), overlap=0.35, error=2)
    whole, placed = vm.stitch(tiles, positions_px=stage)
    assert errors(placed.positions_px, places).max() < NOISE_LIMIT
    assert whole.ndim == 3


def test_a_flipped_depth_is_settled():
    tiles, stage, places = mosaic((2, 1, 2), (36, 40, 48), overlap=0.35, error=2)
    _, placed = vm.stitch(tiles, positions_px=stage * [-1, 1, 1], shading="none")
    assert placed.stage_correction == "Z runs the other way"
    assert errors(placed.positions_px, places).max() < NOISE_LIMIT


def test_a_few_planes_are_matched_in_the_plane(nine):
    tiles, stage, places = nine
    stack = vm.Image(np.stack([tiles] * 3, 1), "MZYX")
    whole, placed = vm.stitch(stack, positions_px=stage)
    assert whole.shape[0] == 3
    assert errors(placed.positions_px, np.pad(places, ((0, 0), (1, 0)))).max() < NOISE_LIMIT
    with pytest.raises(vm.ArgumentError, match=r"at least 8 planes.* have 3"):
        vm.stitch(stack, positions_px=stage, volume=True)


def test_a_blank_channel_and_hot_pixels_do_not_mislead(nine):
    tiles, stage, places = nine
    rng = np.random.default_rng(2)
    both = np.stack([np.uint16(rng.poisson(20000, tiles.shape)), tiles], 1)
    both[:, :, rng.integers(0, 90, 40), rng.integers(0, 110, 40)] = 60000
    _, placed = vm.stitch(vm.Image(both, "MCYX"), positions_px=stage, shading="none")
    assert errors(placed.positions_px, places).max() < NOISE_LIMIT


def test_an_empty_tile_stays_with_its_neighbours_and_is_named():
    turn = np.array([[1.01, 0.02], [-0.02, 1.01]])
    stage = stage_grid((3, 3), (72, 88))
    places = stage @ turn + 10
    tiles = 300 * cut_tiles(texture((280, 320)), places, (90, 110))
    tiles[8] = 300
    with pytest.warns(vm.VoxelmillWarning, match="tile 8 is placed by the stage .* empty"):
        _, placed = vm.stitch(np.uint16(np.random.default_rng(0).poisson(tiles)), positions_px=stage)
    assert placed.ok.tolist() == [True] * 8 + [False]
    assert errors(placed.positions_px, places, slice(8)).max() < 0.2
    assert placed.uncertainty_px[8] > 1 > placed.uncertainty_px[:8].max()


def test_a_false_link_is_dropped(nine):
    tiles, stage, places = nine
    tiles = tiles.copy()
    # Something has drifted 7 px between two tiles, in the middle of their overlap.
    tiles[4, 20:70, :34] = tiles[4, 27:77, :34]
    _, placed = vm.stitch(tiles, positions_px=stage, shading="none")
    assert [(link["first"], link["second"]) for link in placed.links if link["verdict"] != "used"] == [(3, 4)]
    assert errors(placed.positions_px, places).max() < 0.1


@pytest.mark.filterwarnings("ignore::voxelmill.VoxelmillWarning")
@pytest.mark.parametrize("seed", range(3))
def test_one_loop_that_does_not_close_leaves_no_wrong_tile_ok(seed):
    tiles, stage, places = mosaic((2, 2), seed=seed)
    tiles[1, :60, :34] = tiles[1, 6:66, :34]
    _, placed = vm.stitch(tiles, positions_px=stage, shading="none")
    assert (errors(placed.positions_px, places) < 3 * placed.uncertainty_px + NOISE_LIMIT).all()


@pytest.mark.filterwarnings("ignore::voxelmill.VoxelmillWarning")
def test_sparse_beads_are_not_matched_with_others():
    def beads(scene, _):
        dots = np.random.default_rng(len(scene)).random(scene.shape) < 0.001
        scene[:] = 0.05 + ndimage.gaussian_filter(20.0 * dots, 1.5)

    for seed in range(3):
        tiles, stage, places = mosaic((4, 4), edit=beads, seed=seed)
        _, placed = vm.stitch(tiles, positions_px=stage)
        assert placed.ok.sum() >= 12
        assert errors(placed.positions_px, places, placed.ok)[placed.ok].max() < 0.5


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ([[1, 0], [0, -1]], "^X runs the other way$"),
        ([[-1, 0], [0, 1]], "^Y runs the other way$"),
        ([[0, 1], [1, 0]], "^X and Y are swapped$"),
        ([[1e-3, 0], [0, 1e-3]], "^steps are (1e.03|99.|1.0.e.03) times"),
        ([[0.325, 0], [0, 0.325]], "^steps are 3"),
        ([[-1000, 0], [0, -1000]], "X runs the other way; Y runs the other way; steps are 0.00"),
    ],
)
def test_wrong_units_and_directions_are_settled(nine, wrong, said):
    tiles, stage, places = nine
    _, placed = vm.stitch(tiles, positions_px=stage @ wrong + 1e4, shading="none")
    assert errors(placed.positions_px, places).max() < NOISE_LIMIT
    assert re.search(said, placed.stage_correction)


@pytest.mark.parametrize(
    ("order", "options", "said"),
    [
        ([0, 1, 2, 3, 4, 5], {}, ""),
        ([0, 1, 2, 5, 4, 3], {"snake": True}, ""),
        ([0, 3, 4, 1, 2, 5], {"snake": True, "by_columns": True}, ""),
        ([0, 1, 2, 5, 4, 3], {}, "2 rows of 3, taken row by row in a snake"),
        ([0, 3, 1, 4, 2, 5], {}, "2 rows of 3, taken column by column"),
        ([0, 1, 2, 3, 4, 5], {"grid": (3, 2)}, "2 rows of 3, taken row by row"),
        ([0, 1, 2, 3, 4, 5], {"overlap": 0}, "times as long along X"),
    ],
)
def test_grids(nine, order, options, said):
    tiles, _, places = nine
    _, placed = vm.stitch(tiles[order], shading="none", **{"grid": (2, 3), "overlap": 0.2} | options)
    assert errors(placed.positions_px, places[order]).max() < NOISE_LIMIT
    assert said in placed.stage_correction
    assert bool(said) == bool(placed.stage_correction)


def test_what_cannot_be_stitched_is_refused_by_name(nine):
    tiles, stage, _ = nine
    apart, far, _ = mosaic((2, 2), overlap=-0.2)
    bars = np.sin(np.arange(110) * np.pi / 5) * np.sin(np.arange(90) * np.pi / 4)[:, None]
    noise = np.random.default_rng(0).normal(size=(4, 90, 110))
    for image, options, message in [
        (apart, {"positions_px": far}, "do not overlap"),
        (apart, {"grid": (2, 2), "overlap": 0.2}, "overlaps along . do not match"),
        (noise, {"grid": (2, 2)}, "nothing to match"),
        (20 * bars + noise, {"grid": (2, 2), "overlap": 0.3}, "pattern that repeats"),
        (tiles, {"positions_px": stage / 1000, "refine": False}, "another unit"),
        (tiles, {"positions_px": stage * 1000, "refine": False}, "another unit"),
        (tiles, {"positions_px": stage[:8]}, "16 numbers, for 9 tiles"),
        (tiles, {"grid": (2, 4)}, "there are 9 tiles"),
        (tiles, {}, "no stage positions"),
        (tiles[0], {}, "needs tiles"),
        (tiles, {"grid": (3, 3), "channel": 1}, "have 1 channels"),
    ]:
        with pytest.raises(vm.ArgumentError, match=message):
            vm.stitch(image, **options)
    assert vm.stitch(apart, positions_px=far, refine=False)[0].shape == (198, 242)


@pytest.mark.parametrize("dark", [0, 400])
def test_shading_is_removed_from_each_channel(dark):
    stage = stage_grid((3, 3), (100, 120))
    scene = 500 * texture((340, 410)) ** 2
    y, x = np.indices((125, 150)) / 75 - np.reshape([0.9, 0.9], (2, 1, 1))
    shadings = np.array([1 / (1 + 0.2 * (x * x + y * y)) ** 2, np.ones_like(x), 1 + 0.1 * x])
    shadings /= shadings.mean((1, 2), keepdims=True)
    tiles = np.random.default_rng(0).poisson(cut_tiles(scene, stage + 5, (125, 150))[:, None] * shadings) + dark
    whole, placed = vm.stitch(vm.Image(np.uint16(tiles), "MCYX"), positions_px=stage)
    for channel in whole.data:
        ratio = ndimage.uniform_filter(channel - 1.0 * dark, 21) / ndimage.uniform_filter(scene[5:330, 5:395], 21)
        assert ratio.std() < 0.008
    assert np.ptp(placed.shading[1]) == 0
    assert placed.dark[0] == pytest.approx(dark, abs=15)
    again, _ = vm.stitch(vm.Image(np.uint16(tiles), "MCYX"), **placed.options())
    np.testing.assert_allclose(again.data, whole.data, atol=1)


@pytest.mark.parametrize("shaded", [0, 0.3])
@pytest.mark.parametrize("turned", [False, True])
def test_fibres_that_cross_the_overlaps_are_placed_as_well_as_is_claimed(shaded, turned):
    """They say little of the distance between the tiles, and a window's edges or the shading can pass for more."""
    off, claimed = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        fibres = ndimage.gaussian_filter(rng.normal(size=(480, 480)), (12, 1.5) if turned else (1.5, 12))
        stage = stage_grid((3, 3), (136, 136))
        places = stage + rng.uniform(8, 16, stage.shape)
        shading = 1 - shaded * ((np.indices((160, 160)) / 80 - 1) ** 2).mean(0)
        tiles = rng.poisson(3000 * shading * cut_tiles(1 + 0.15 * fibres / fibres.std(), places, (160, 160))) + 100
        _, placed = vm.stitch(np.uint16(tiles), positions_px=stage)
        assert placed.ok.all()
        off += list(errors(placed.positions_px, places))
        claimed += list(placed.uncertainty_px)
    assert np.mean(off) < 0.6
    assert (np.array(off) < 3 * np.array(claimed)).all()


@pytest.mark.parametrize("stripes", [(110,), (90, 1), (9, 90, 1)], ids=["columns", "rows", "each tile's own rows"])
def test_a_cameras_stripes_do_not_pull_the_tiles(nine, stripes):
    tiles, stage, places = nine
    striped = np.float32(tiles + np.random.default_rng(3).normal(0, 40, stripes))
    _, placed = vm.stitch(striped, positions_px=stage, shading="none")
    assert placed.ok.all()
    assert errors(placed.positions_px, places).max() < NOISE_LIMIT
