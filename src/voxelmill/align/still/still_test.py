"""What is fixed to the detector must not pin the frames, and what merely moves little must not be taken for it."""

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support import movies
from support.scenes import corner_error, motion, texture

SHAPE = (121, 134)
DRIFT = [motion(1.3 * i, -0.8 * i) for i in range(7)]


def aligned(frames, motions=DRIFT, **options):
    """The worst error, and the report."""
    result, found = vm.align(vm.Image(frames, "TYX"), **options)
    return max(corner_error(f.matrix, m, SHAPE) for f, m in zip(found, motions, strict=True)), result.report


def faint_cells(rng):
    return movies.filmed(1 + 0.3 * movies.spots(rng, (200, 200), 130, 3), DRIFT, SHAPE)


@pytest.mark.parametrize("fault", ["field_stop", "dust"])
def test_still_edges_are_left_out(device, fault):
    rng = np.random.default_rng(1)
    frames = rng.poisson(2000 * movies.IN_THE_LIGHT[fault](rng, faint_cells(rng))).astype(np.uint16)
    error, report = aligned(frames, device=device)
    assert (error < 0.4, "edges" in report["left_out"]) == (True, True)
    assert aligned(frames, model="shift", fixed_pattern=False, device=device)[0] > 0.4


@pytest.mark.parametrize(("fault", "dtype"), [("border", np.uint16), ("label", np.int16), ("gaps", np.uint32)])
def test_patches_that_never_change_are_left_out(device, fault, dtype):
    rng = np.random.default_rng(2)
    frames = rng.poisson(1000 * faint_cells(rng)).astype(dtype)
    movies.IN_THE_COUNTS[fault](rng, frames)
    error, report = aligned(frames, device=device)
    assert (error < 0.2, report["left_out"]) == (True, "patches that never change")
    assert corner_error(vm.register(frames[0], frames[6], model="shift", device=device).matrix, DRIFT[6]) < 0.2


@pytest.mark.parametrize("reach", [0, 0.3, 0.7])
def test_a_sharp_sample_that_hardly_moves_is_no_pattern(reach):
    motions = [motion(0.8 * step, -0.6 * step) for step in np.linspace(0, reach, 8)]
    clean = movies.filmed(texture((200, 200), finest=0.5), motions, SHAPE)
    error, report = aligned(np.random.default_rng(3).poisson(2000 * clean).astype(np.uint16), motions)
    assert (error < 0.03, report["left_out"]) == (True, "")


def test_the_black_background_of_a_moving_object_is_no_border():
    rows, columns = np.indices((200, 200))
    disc = ndimage.gaussian_filter(1.0 * (np.hypot(rows - 100, columns - 100) < 20), 1)
    error, report = aligned((200 * movies.filmed(disc, DRIFT, SHAPE)).round().astype(np.uint8))
    assert (error < 0.03, report["left_out"]) == (True, "")


def test_one_crawling_cell_does_not_carry_the_scene_along():
    rng, (rows, columns) = np.random.default_rng(4), np.indices((200, 200))
    cell = np.exp(-((rows - 100) ** 2 + (columns - 100) ** 2) / 150) * texture((200, 200), seed=1)
    frames = rng.poisson(2000 * (texture(SHAPE) + movies.filmed(cell, DRIFT, SHAPE))).astype(np.uint16)
    with pytest.warns(vm.VoxelmillWarning, match="a small part of the scene moves"):
        assert aligned(frames, [np.eye(3)] * 7)[0] < 0.1
    assert aligned(frames, fixed_pattern=True)[0] < 1
