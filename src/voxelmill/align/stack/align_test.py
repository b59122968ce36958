import numpy as np
import pytest

import voxelmill as vm
from support.scenes import corner_error, motion, texture, view

SCENE = texture((300, 330))
MOTIONS = [motion(2.3 * i, -1.4 * i, 0.4 * i) for i in range(6)]
STACK = np.array([view(SCENE, matrix) for matrix in MOTIONS])
MIDDLE = np.s_[..., 25:-25, 25:-25]


def worst_error(found, motions=MOTIONS):
    return max(corner_error(frame.matrix, true) for frame, true in zip(found, motions, strict=True))


@pytest.mark.parametrize(
    ("reference", "index"),
    [("first", 0), (-2, 4), ("previous", 0), ("mean", 0), (STACK[2], 2)],
    ids=["first", "index", "previous", "mean", "image"],
)
def test_each_kind_of_reference(device, reference, index):
    aligned, found = vm.align(STACK, model="rigid", reference=reference, device=device)
    assert worst_error(found, [matrix @ np.linalg.inv(MOTIONS[index]) for matrix in MOTIONS]) < 0.02
    assert np.abs(aligned - STACK[index])[MIDDLE].max() < 0.01


@pytest.mark.small
def test_the_smallest_stack(device):
    frames = np.array([[SCENE[:22, :22]] * 2, [SCENE[:22, :22]] * 2])
    # Memory for one frame at a time: Oclgrind cannot run two kernels at once.
    aligned, found = vm.align(frames, model="shift", dark=np.zeros((22, 22)), memory="160K", device=device)
    assert np.abs(aligned - frames).max() < 1e-3
    assert found[0].method == "reference"


@pytest.mark.parametrize("reference", ["first", "previous", "mean"])
def test_a_bad_frame_takes_its_neighbours_transform(device, reference):
    stack = STACK.copy()
    stack[2], stack[5] = 0, texture(stack.shape[1:], seed=5)
    with pytest.warns(vm.VoxelmillWarning, match="2 of 6 frames .*: 2, 5"):
        _, found = vm.align(stack, model="rigid", reference=reference, device=device)
    assert [frame.method == "neighbours" for frame in found] == [not frame.ok for frame in found] == [0, 0, 1, 0, 0, 1]
    assert worst_error(found, [*MOTIONS[:5], MOTIONS[4]]) < 0.03
    with pytest.raises(vm.ResultError, match=r"frame [25]"):
        vm.align(stack, model="rigid", reference=reference, strict=True, device=device)


def test_a_blank_first_frame_is_passed_over():
    with pytest.warns(vm.VoxelmillWarning, match="1 of 7"):
        _, found = vm.align(np.r_[0 * STACK[:1], STACK])
    assert worst_error(found[1:]) < 0.02


def test_a_jump_in_counts_of_100_to_130(device):
    clean = 100 + 30 * np.array([view(SCENE, motion(dx)) for dx in (0, 0, 5, 5)])
    aligned, found = vm.align(np.random.default_rng(0).poisson(clean).astype(np.uint16), model="shift", device=device)
    assert [frame.matrix[0, 2] for frame in found] == pytest.approx([0, 0, 5, 5], abs=0.5)
    assert aligned.dtype == np.uint16


@pytest.mark.parametrize("offset", [0, -2000])
def test_a_fixed_pattern_does_not_pin_the_answer(device, offset):
    rng, motions = np.random.default_rng(0), [motion(1.9 * i, 6 * np.sin(i)) for i in range(10)]
    pattern = 1 + 0.05 * rng.normal(size=STACK.shape[1:]) + 0.8 * (texture(STACK.shape[1:], seed=3, finest=0.8) - 0.5)
    stack = np.array([rng.poisson(2000 * pattern * (1 + 0.3 * view(SCENE, m))) + offset for m in motions], np.float32)
    assert worst_error(vm.align(stack, model="shift", device=device)[1], motions) < 0.5
    assert worst_error(vm.align(stack, model="shift", fixed_pattern=False, device=device)[1], motions) > 5


def test_a_sharp_still_scene_is_no_pattern(device):
    sharp = np.random.default_rng(0).poisson(5000 * texture((100, 120), finest=0.4), (5, 100, 120)).astype(np.uint16)
    assert np.array_equal(vm.align(sharp, device=device)[0], vm.align(sharp, fixed_pattern=False, device=device)[0])


@pytest.mark.parametrize("options", [{"channel": 1}, {"projection": "max"}, {}])
def test_tzcyx_is_estimated_once_for_all(device, options):
    data = STACK[:3, None, None] * np.float32([[0.1, 1], [0.2, 2]])[None, :, :, None, None]
    if "channel" in options:
        data[:, :, 0] = 50 * STACK[0]
    aligned, found = vm.align(vm.Image(data, "TZCYX", {"X": 0.2}), model="rigid", device=device, **options)
    assert (aligned.axes, aligned.voxel_size_um, found.axis) == ("TZCYX", {"X": 0.2}, "T")
    assert worst_error(found, MOTIONS[:3]) < 0.02
    assert np.array_equal(
        aligned.data[2, 1, 0], vm.warp(data[2, 1, 0], found[2].matrix, interpolation="cubic", device=device)
    )


def test_colour(device):
    rgb = (STACK[:3, ..., None] * [250, 200, 100]).astype(np.uint8)
    aligned, _ = vm.align(rgb, color=True, device=device)
    assert np.abs(aligned.astype(int) - rgb[0])[:, 25:-25, 25:-25].max() <= 3


def test_crop_and_expand(device):
    cropped, found = vm.align(STACK, canvas="crop", fill=np.nan, device=device)
    x, y = map(int, found.origin)
    assert cropped[0].size > 0.8 * STACK[0].size
    assert np.abs(cropped - STACK[0, y:, x:][: cropped.shape[1], : cropped.shape[2]]).max() < 0.05
    expanded, found = vm.align(STACK, canvas="expand", fill=-1, device=device)
    assert (expanded > -0.5).sum(axis=(1, 2)) == pytest.approx([STACK[0].size] * 6, rel=0.01)
    assert set(np.unique(expanded[expanded < -0.5])) == {-1}
    assert np.array_equal(found.apply(STACK, fill=-1, device=device), expanded)
    assert found.aligned_points(vm.transform_points([30, 40], MOTIONS[3]), 3) + found.origin == pytest.approx(
        [30, 40], abs=0.02
    )


def test_streamed_equals_whole(device):
    assert np.array_equal(vm.align(STACK, memory="7M", device=device)[0], vm.align(STACK, device=device)[0])


def test_a_large_frame_fits_a_modest_budget():
    frame = np.kron(texture((454, 682)), np.ones((8, 8), np.float32))
    _, found = vm.align(np.array([frame, np.roll(frame, 16, 1)]), model="shift", memory="1G", device="cpu")
    assert frame.shape == (3632, 5456)
    assert found[1].matrix[:2, 2] == pytest.approx([16, 0], abs=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"reference": 6},
        {"reference": "last"},
        {"channel": 0},
        {"axis": "Z"},
        {"canvas": "wide"},
        {"transforms": "t.txt"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(vm.ArgumentError, match=next(iter(options))):
        vm.align(STACK, **options)
