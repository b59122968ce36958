import numpy as np
import pytest
from scipy.spatial.distance import cdist

import voxelmill as vm


def related_sets(rows, columns):
    """Random descriptors over the whole byte range, with near copies, exact repeats and extremes among them."""
    rng = np.random.default_rng(rows)
    first, second = np.zeros(rows, vm.KEYPOINT), np.zeros(columns, vm.KEYPOINT)
    second["desc"] = rng.integers(0, 256, (columns, 128))
    second["desc"][columns // 2], second["desc"][-1] = 255, second["desc"][0]
    second["desc"][1] = 0
    spread = rng.integers(0, 170, (rows, 1))
    first["desc"] = (second["desc"][rng.integers(0, columns, rows)] + spread * rng.normal(size=(rows, 128))).clip(
        0, 255
    )
    first["desc"][0] = 255
    return first, second


def reference(first, second, ratio, cross_check, metric):
    distances = cdist(first["desc"], second["desc"], {"l2": "euclidean", "l1": "cityblock"}[metric])
    rows, nearest, ordered = np.arange(len(first)), distances.argmin(1), np.sort(distances, 1)
    kept = ordered[:, 0] < ratio * ordered[:, 1]
    if cross_check:
        kept &= distances.argmin(0)[nearest] == rows
    return np.c_[rows, nearest][kept]


@pytest.mark.parametrize("sizes", [pytest.param((5, 4), marks=pytest.mark.small), (257, 1031), (4200, 300)])
@pytest.mark.parametrize(("ratio", "cross_check", "metric"), [(0.75, False, "l2"), (1, True, "l2"), (0.5, True, "l1")])
def test_against_scipy(device, sizes, ratio, cross_check, metric):
    first, second = related_sets(*sizes)
    expected = reference(first, second, ratio, cross_check, metric)
    assert len(expected) > 0
    assert np.array_equal(
        vm.match(first, second, ratio=ratio, cross_check=cross_check, metric=metric, device=device), expected
    )


def test_nothing_matches_a_lone_keypoint(device):
    first, second = related_sets(9, 9)
    assert vm.match(first, second[:1], device=device).shape == (0, 2)
    assert vm.match(first[:0], second, device=device).shape == (0, 2)


def test_strided_keypoints(device):
    first, second = related_sets(40, 60)
    assert np.array_equal(
        vm.match(first[::-2], second, device=device), reference(first[::-2], second, 0.75, False, "l2")
    )


def test_other_arrays_are_refused():
    with pytest.raises(vm.ArgumentError, match="first must be keypoints"):
        vm.match(np.zeros((4, 128), np.uint8), related_sets(4, 4)[1])


def test_matches_are_saved_and_drawn(tmp_path):
    first, second = np.zeros(2, vm.KEYPOINT), np.zeros(1, vm.KEYPOINT)
    first[1], second[0] = (10, 12, 3, 90, 0), (5.25, 12, 2, 0, 0)
    vm.write_matches(tmp_path / "m.csv", first, second, [[1, 0]])
    row = np.genfromtxt(tmp_path / "m.csv", delimiter=",", names=True)
    assert (row["first"], row["first_angle"], row["second_x"]) == (1, 90, 5.25)
    blank = np.zeros((30, 20))
    lines = vm.draw_matches(blank, first, blank[:25], second, [[1, 0]]).data.any(-1)
    assert np.argwhere(lines).tolist() == [[12, x] for x in range(10, 26)]
    marks = vm.draw_keypoints(blank, first[1:]).data.any(-1)
    assert (marks[12:19, 10].all(), marks[12, 4], marks[9, 10]) == (True, True, False)
