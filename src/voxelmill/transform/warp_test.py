import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import NATIVE_TYPES, assert_close, noise

KINDS = ["nearest", "linear", "cubic", "spline"]
TILT = np.array([[0.97131, 0.06173, 1.3017], [-0.05209, 1.02347, 2.6093], [0, 0, 1]])
TURN = np.array([[0.41017, -1.20311, 40.1237], [1.10713, 0.33191, -11.3711], [0, 0, 1]])
PERSPECTIVE = np.array([[1.10371, 0.10139, -3.01773], [0.05231, 0.90713, 2.02917], [1.3171e-3, -2.1093e-3, 1]])


def keys_cubic(image, y, x):
    def weight(d):
        d = np.abs(d)
        return np.where(d < 1, 1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2)

    total = 0
    for j, i in np.ndindex(4, 4):
        row, column = np.floor(y).astype(int) + j - 1, np.floor(x).astype(int) + i - 1
        tap = image[row.clip(0, image.shape[0] - 1), column.clip(0, image.shape[1] - 1)]
        total = total + tap * weight(y - row) * weight(x - column)
    return total


def reference(image, matrix, kind, shape=None, fill=0):
    rows, columns = np.indices(shape or image.shape)
    x, y, w = np.tensordot(matrix, [columns, rows, np.ones_like(rows)], 1)
    x, y, image = x / w, y / w, image.astype(float)
    if kind == "cubic":
        values = keys_cubic(image, y, x)
    else:
        order = {"nearest": 0, "linear": 1, "spline": 3}[kind]
        values = ndimage.map_coordinates(np.pad(image, 16, "edge"), [y + 16, x + 16], order=order, mode="nearest")
    covered = (x >= -0.5) & (x < image.shape[1] - 0.5) & (y >= -0.5) & (y < image.shape[0] - 0.5)
    return values if fill is None else np.where(covered, values, fill)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("matrix", [TILT, TURN, PERSPECTIVE], ids=["tilt", "turn", "perspective"])
def test_against_scipy(device, kind, matrix):
    image = noise((75, 133))
    result = vm.warp(image, matrix, interpolation=kind, fill=-1, shape=(70, 141), device=device)
    assert_close(result, reference(image, matrix, kind, (70, 141), -1), np.float32, 1e-5)


@pytest.mark.parametrize("dtype", NATIVE_TYPES)
@pytest.mark.parametrize("kind", ["linear", "cubic"])
def test_any_turn_and_zoom(device, dtype, kind):
    image = noise((150, 171), dtype)
    for angle, scale in [(0.01, 1.001), (0.06, 0.96), (0.1, 1), (0.5, 0.4), (1.58, 1), (3.1, 1.3), (4, 3.3), (6, 4.5)]:
        c, s = scale * np.cos(angle), scale * np.sin(angle)
        matrix = np.array([[c, s, 85.123 - 80 * c - 35 * s], [-s, c, 75.321 + 80 * s - 35 * c], [0, 0, 1]])
        result = vm.warp(image, matrix, interpolation=kind, shape=(70, 165), device=device)
        assert_close(result, reference(image, matrix, kind, (70, 165)), dtype, 1e-5)


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_quarter_turns_are_exact(device, kind, turns):
    image = noise((90, 90))
    matrix = np.linalg.matrix_power([[0, -1, 89], [1, 0, 0], [0, 0, 1]], turns)
    assert np.array_equal(vm.warp(image, matrix, interpolation=kind, device=device), np.rot90(image, turns))


@pytest.mark.parametrize("dtype", NATIVE_TYPES)
def test_each_native_type_saturates(device, dtype):
    image = noise((40, 67), dtype)
    assert_close(
        vm.warp(image, TILT, interpolation="cubic", device=device), reference(image, TILT, "cubic"), dtype, 1e-5
    )


@pytest.mark.small
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (19, 37)])
def test_the_identity_keeps_the_last_row(device, kind, shape):
    image = noise(shape)
    assert_close(
        vm.warp(image, np.eye(3), interpolation=kind, device=device), image, np.float32, 2e-6 * (kind == "spline")
    )


def test_positions_stay_exact_in_a_wide_frame(device):
    image = noise((4, 30000))
    matrix = np.array([[1.00001, 0, 0.3], [0, 1, 0.2], [0, 0, 1]])
    assert_close(vm.warp(image, matrix[:2], device=device), reference(image, matrix, "linear"), np.float32, 1e-5)


def test_clamping_repeats_the_edge(device):
    image = noise((20, 37))
    assert_close(
        vm.warp(image, TURN, clamp=True, device=device), reference(image, TURN, "linear", fill=None), np.float32, 1e-5
    )


@pytest.mark.small
@pytest.mark.parametrize("kind", ["cubic", "spline"])
def test_many_frames_with_matrices_of_their_own(device, kind):
    stack = noise((9, 21, 37), np.uint16)
    matrices = [np.linalg.matrix_power(TILT, frame - 4) for frame in range(8)] + [TURN]
    exact = [reference(frame, matrix, kind) for frame, matrix in zip(stack, matrices, strict=True)]
    assert_close(vm.warp(stack, matrices, interpolation=kind, device=device), np.array(exact), np.uint16, 1e-5)


def test_a_matrix_for_each_colour_frame(device):
    stack = noise((2, 20, 37, 3))
    result = vm.warp(stack, [TILT, TURN], color=True, device=device)
    for frame, sample in np.ndindex(2, 3):
        exact = reference(stack[frame, ..., sample], [TILT, TURN][frame], "linear")
        assert_close(result[frame, ..., sample], exact, np.float32, 1e-5)


@pytest.mark.parametrize(
    "matrix", [[[1, 0, 1e30], [0, 1, 0], [0, 0, 1]], [[1e12, 0, 1e11], [0, -1e300, -9], [0, 0, 1]]]
)
def test_a_frame_moved_far_away_is_all_fill(device, matrix):
    assert np.isnan(vm.warp(noise((9, 40)), matrix, fill=np.nan, device=device)).all()


def test_a_negated_homography_is_the_same(device):
    image = noise((20, 37))
    assert np.array_equal(vm.warp(image, -PERSPECTIVE, device=device), vm.warp(image, PERSPECTIVE, device=device))


def test_the_voxel_size_follows_the_matrix():
    image = vm.Image(noise((2, 8, 8)), "ZYX", {"Z": 3, "Y": 0.5, "X": 0.25})
    assert vm.warp(image, [[0, 2, 0], [1, 0, 0]]).voxel_size_um == {"Z": 3, "Y": 0.5, "X": 0.5}
    assert vm.warp(image, PERSPECTIVE).voxel_size_um == {"Z": 3}


@pytest.mark.parametrize("matrix", [np.eye(2), np.full((3, 3), np.nan), np.zeros((3, 3)), None])
def test_a_bad_matrix_is_named(matrix):
    with pytest.raises(vm.ArgumentError, match="matrix"):
        vm.warp(noise((4, 4)), matrix)
