"""voxelmill.compat.silx, beside the real silx and against its known faults."""

import importlib.util

import numpy as np
import pytest
from scipy import spatial

from support.machine import lacking, problem_with
from support.scenes import motion, texture, view
from voxelmill.compat import silx as sift
from voxelmill.compat._orsa import meaningful_matches

SCENE = 200 * texture((300, 330), finest=1.8) + 10
STILL, MOVED = view(SCENE, np.eye(3)), view(SCENE, motion(6.3, -4.1, 3))


def script(module):
    """As a user of silx would write it."""
    plan = module.SiftPlan(template=STILL, devicetype="all")
    first, second = plan.keypoints(STILL), plan(MOVED)
    matcher = module.MatchPlan()
    found = module.LinearAlign(STILL, extra=3).align(MOVED, return_all=True, double_check=True)
    return first, matcher.match(first, second), matcher(first, second, raw_results=True), found


def test_one_script_runs_on_both():
    if importlib.util.find_spec("silx") is None or problem_with("opencl"):
        lacking("silx, with an OpenCL driver, is not installed")
    theirs, ours = script(importlib.import_module("silx.image.sift")), script(sift)
    for one, other in zip(theirs[:3], ours[:3], strict=True):
        assert (type(one), one.dtype, one.shape[1:]) == (type(other), other.dtype, other.shape[1:])
        assert 0.6 < len(other) / len(one) < 1.6
    distance = spatial.KDTree(np.c_[ours[0].x, ours[0].y, ours[0].scale, ours[0].angle]).query(
        np.c_[theirs[0].x, theirs[0].y, theirs[0].scale, theirs[0].angle]
    )[0]
    assert np.median(distance) < 0.3
    theirs, ours = theirs[3], ours[3]
    assert (theirs.keys(), theirs["result"].shape, theirs["result"].dtype) == (
        ours.keys(),
        ours["result"].shape,
        np.float32,
    )
    np.testing.assert_allclose(ours["matrix"], theirs["matrix"], atol=3e-3)
    np.testing.assert_allclose(ours["offset"], theirs["offset"].ravel(), atol=0.3)
    assert np.abs(ours["result"][20:140, 20:170] - theirs["result"][20:140, 20:170]).mean() < 0.5


def test_the_identity_keeps_the_last_row_and_the_margin_is_filled():
    result = sift.LinearAlign(STILL, extra=(2, 5), max_workgroup_size=64, context=None)(STILL)
    np.testing.assert_allclose(result, np.pad(STILL, [(0, 4), (0, 10)], constant_values=STILL.min()), atol=1e-3)


def test_blank_bright_and_smaller_frames():
    aligner, bright = sift.LinearAlign(STILL), MOVED.copy()
    bright[9, 9] = 1e12
    assert aligner.align(np.zeros_like(STILL)) is None
    assert aligner.align(bright, return_all=True)["rms"] < 1
    assert (aligner.align(STILL[:100, :120])[101:] == STILL[:100, :120].min()).all()


def test_relative_accumulates_and_reports_its_own_rms():
    aligner = sift.LinearAlign(STILL)
    for step in (1, 2, 3):
        found = aligner.align(view(SCENE, motion(4 * step, -step)), shift_only=True, relative=True, return_all=True)
    assert found["offset"] == pytest.approx([-3, 12], abs=0.1)
    assert found["rms"] < 0.5


def test_rgb_and_a_region():
    still, moved = (np.dstack([frame] * 3).astype(np.uint8) for frame in (STILL, MOVED))
    found = sift.LinearAlign(still, ROI=np.indices(STILL.shape)[1] < 120).align(moved, return_all=True, orsa=True)
    assert (found["result"].dtype, found["result"].shape) == (np.uint8, still.shape)
    assert found["matching"][:, 0].x.max() < 119.5


def test_orsa_finds_a_minority_and_nothing_in_noise():
    rng = np.random.default_rng(0)
    start, end = rng.uniform(0, 500, (2, 120, 2))
    assert not meaningful_matches(start, end, (500, 500)).any()
    end[:45] = start[:45] @ [[1, 0.1], [-0.1, 1]] + 7 + rng.normal(0, 0.3, (45, 2))
    kept = meaningful_matches(start, end, (500, 500))
    assert (kept[:45].sum() > 40, kept[45:].sum()) == (True, 0)
