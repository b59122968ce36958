"""What align settles by itself: the model, the reference, and which of several answers to take."""

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support import movies
from support.scenes import corner_error, motion, texture

SHAPE = (101, 118)
CENTRE = (58.5, 50)
SCENE = texture((200, 220))
ROWS, COLUMNS = np.indices(SCENE.shape)
DRIFT = [motion(1.3 * i, -0.8 * i) for i in range(8)]


def counts(scene, motions, dose):
    return np.random.default_rng(0).poisson(dose * movies.filmed(scene, motions, SHAPE)).astype(np.uint16)


def errors(found, motions):
    return np.array([corner_error(f.matrix, m, SHAPE) for f, m in zip(found, motions, strict=True)])


def spot(x, y, sigma):
    return np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / 2 / sigma**2)


@pytest.mark.parametrize(("degrees", "model"), [(0, "shift"), (0.1, "rigid"), (25, "rigid")])
def test_rotation_is_fitted_where_it_shows(device, degrees, model):
    motions = [motion(i, -0.5 * i, degrees * i, centre=CENTRE) for i in range(5)]
    result, found = vm.align(vm.Image(counts(SCENE, motions, 3000), "TYX"), device=device)
    assert (result.report["model"], result.report["reference"], result.report["wider_model"]) == (model, "frame", "")
    assert errors(found, motions).max() < 0.06


def test_growth_is_kept_and_told():
    motions = [motion(i, 0, 0, (1 + 0.015 * i,) * 2, CENTRE) for i in range(6)]
    frames = counts(SCENE * spot(110, 100, 25), motions, 3000)
    with pytest.warns(vm.VoxelmillWarning, match="(similarity|affine) model would fit clearly better"):
        _, found = vm.align(frames)
    assert [np.linalg.det(frame.matrix) for frame in found] == pytest.approx([1] * 6)
    assert found[5].matrix[:2] @ (*CENTRE, 1) - CENTRE == pytest.approx([5, 0], abs=0.7)


@pytest.mark.parametrize("scene", [spot(105, 103, 8), spot(105, 103, 2), spot(90, 90, 3) + spot(125, 110, 3)])
def test_round_objects_are_not_spun(device, scene):
    frames = counts(0.02 + scene, DRIFT[:4], 5000)
    assert errors(vm.align(frames, device=device)[1], DRIFT[:4]).max() < 0.06
    for model in ("rigid", "affine"):
        found = vm.register(frames[0], frames[3], model=model, device=device)
        assert not found.ok or corner_error(found.matrix, DRIFT[3], SHAPE) < 4 * found.uncertainty_px + 0.1


def test_two_like_beads_are_followed_past_a_quarter_turn():
    motions = [motion(0, 0, 20 * i, centre=CENTRE) for i in range(8)]
    frames = counts(0.02 + spot(90, 90, 3) + spot(129, 109, 3), motions, 5000)
    assert errors(vm.align(frames, model="rigid")[1], motions).max() < 0.3


LATTICE = 0.5 + (1 + np.cos(2 * np.pi * ROWS / 9.3)) * (1 + np.cos(2 * np.pi * COLUMNS / 9.3))


def test_a_lattice_is_followed(device):
    assert errors(vm.align(counts(LATTICE, DRIFT, 30), device=device)[1], DRIFT).max() < 0.1


def test_a_lattice_that_jumps_is_flagged():
    with pytest.warns(vm.VoxelmillWarning, match="repeats"):
        _, found = vm.align(counts(LATTICE, [*DRIFT[:3], motion(7.5, 3), motion(8.5, 3)], 30))
    assert [frame.ok for frame in found[3:]] == [False, False]


def test_a_largest_shift_settles_a_lattice_and_a_defect_does_too():
    pair = counts(LATTICE, [np.eye(3), motion(2, -1)], 100)
    assert "repeats" in vm.register(*pair, model="shift").reason
    assert vm.register(*pair, model="shift", max_shift_px=4).matrix[:2, 2] == pytest.approx([2, -1], abs=0.05)
    pair = counts(LATTICE + 3 * spot(100, 100, 3), [np.eye(3), motion(11, -1)], 100)
    assert vm.register(*pair, model="shift").matrix[:2, 2] == pytest.approx([11, -1], abs=0.05)
    assert not vm.register(*counts(SCENE, [np.eye(3), motion(11, -1)], 3000), model="shift", max_shift_px=6).ok


def jitter(count, spread):
    shifts = np.random.default_rng(5).normal(0, spread, (count, 2))
    return [motion(*shift) for shift in shifts - shifts[0]]


def test_dim_frames_get_a_mean(device):
    motions = jitter(20, 1.5)
    result, found = vm.align(vm.Image(counts(SCENE**3, motions, 5), "TYX"), device=device)
    assert (result.report["reference"], found[0].method) == ("mean", "reference")
    assert errors(found, motions).mean() < 0.6


def test_noise_does_not_match_its_own_mean():
    with pytest.warns(vm.VoxelmillWarning, match="7 of 8"):
        vm.align(np.random.default_rng(0).poisson(5, (8, *SHAPE)).astype(np.uint16))


@pytest.mark.parametrize("gain", [1, 200])
def test_brightness_does_not_follow_the_shift(device, gain):
    frames = gain * np.random.default_rng(0).poisson(0.1, (4, *SHAPE)).astype(np.uint16)
    shifts = [vm.Registration(motion(step, step)) for step in (0, 0.2, 0.5, 0.7)]
    moved = vm.Alignment(shifts, SHAPE).apply(frames, device=device)
    assert moved[:, 2:-2, 2:-2].mean((1, 2)) == pytest.approx(frames[:, 2:-2, 2:-2].mean((1, 2)), rel=0.06)


def evolving(count, depth):
    """Slices of a volume whose structure lasts for about `depth` of them."""
    noise = np.random.default_rng(6).normal(size=(count, 150, 170))
    volume = ndimage.gaussian_filter(noise, (depth, 1.5, 1.5), mode="wrap")
    return (volume / volume.std() + 5).clip(0)


def filmed_each(slices, motions):
    return np.float32([movies.filmed(scene, [matrix], SHAPE)[0] for scene, matrix in zip(slices, motions, strict=True)])


def test_the_reference_is_renewed_where_the_scene_changes(device):
    motions = [motion(0.5 * i, 2 * np.sin(i)) for i in range(24)]
    result, found = vm.align(vm.Image(filmed_each(evolving(24, 2.5), motions), "TYX"), device=device)
    assert result.report["reference"] == "renewed"
    assert (errors(found, motions) <= [3 * frame.uncertainty_px for frame in found]).all()
    assert errors(found, motions).max() < 1


def test_drift_beyond_the_field_is_followed():
    motions = [motion(-12.3 * (i - 6), 0) for i in range(13)]
    _, found = vm.align(counts(texture((130, 300)), motions, 2000))
    assert errors(found, [matrix @ np.linalg.inv(motions[0]) for matrix in motions]).max() < 0.1


def test_sections_lose_their_jitter_and_jumps_and_keep_their_slant():
    stage = [matrix @ motion(0, 14 * (i > 11)) for i, matrix in enumerate(jitter(24, 1))]
    slanted = [matrix @ motion(0.8 * (i - 12), 0) for i, matrix in enumerate(stage)]
    result, found = vm.align(vm.Image(filmed_each(evolving(24, 1.2), slanted), "ZYX"), device="cpu")
    off = np.array([frame.matrix[:2, 2] - matrix[:2, 2] for frame, matrix in zip(found, stage, strict=True)])
    assert result.report["reference"] == "sections"
    assert np.linalg.norm(off - off.mean(0), axis=1).mean() < 0.9
    assert np.abs(np.diff(off, axis=0)).max() < 0.4


def test_turned_sections_with_one_lost():
    motions = [motion(i % 3, -(i % 2), degrees, centre=CENTRE) for i, degrees in enumerate([0, 40, -70, 5, 0, 120, 9])]
    slices = filmed_each(evolving(7, 1.5), motions)
    slices[4] = 0
    with pytest.warns(vm.VoxelmillWarning, match="1 of 7"):
        _, found = vm.align(slices, reference="sections")
    assert np.delete(errors(found, motions), 4).max() < 1.5


def test_the_uncertainty_limit_binds_a_chain():
    motions = jitter(12, 1)
    with pytest.warns(vm.VoxelmillWarning, match="kept a doubtful transform"):
        _, found = vm.align(filmed_each(evolving(12, 1), motions), reference="previous", max_uncertainty_px=0.2)
    assert all(frame.ok == (frame.uncertainty_px <= 0.2) for frame in found)
    assert (errors(found, motions) <= [4 * frame.uncertainty_px for frame in found]).all()


def test_channels_of_any_contrast_are_aligned_to_one_another(device):
    stains = [SCENE, 1 - SCENE, np.abs(SCENE - np.median(SCENE)), np.cos(8 * SCENE) + 1]
    motions = [np.eye(3), motion(3.3, -2), motion(-5, 1.6), motion(7, 7.5)]
    channels = np.array([counts(stain, [matrix], 2000)[0] for stain, matrix in zip(stains, motions, strict=True)])
    _, found = vm.align(vm.Image(np.array([channels] * 2), "TCYX"), axis="C", device=device)
    assert errors(found, motions).max() < 0.2


def test_another_contrast_at_any_angle():
    true = motion(4, -3, 70, centre=CENTRE)
    other = counts(np.abs(SCENE - np.median(SCENE)), [true], 2000)[0]
    assert (
        corner_error(vm.register(counts(SCENE, [np.eye(3)], 2000)[0], other, model="rigid").matrix, true, SHAPE) < 0.5
    )
