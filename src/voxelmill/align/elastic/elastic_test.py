"""The field between two frames, against the field that made one from the other."""

import functools
import os

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.deformations import deformed, field_error, matrix_field, photons, row_field, smooth_field
from support.scenes import texture

SHAPE = (141, 163)
SCENE = texture(SHAPE) ** 2
FIELDS = {
    "smooth": (smooth_field(SHAPE, 1.5, 22) + 3, 0.12),
    "row by row": (row_field(SHAPE, 1.2, 9), 0.1),
    "stretched": (matrix_field(SHAPE, [[1.02, 0.01], [0, 0.985]], (-4, 2)), 0.04),
    "only shifted": (matrix_field(SHAPE, shift=(1.3, -2.6)), 0.03),
}


@functools.cache
def frame_under(name):
    return photons(deformed(SCENE, FIELDS[name][0]), 400, 1)


def cells_that_flash(seed):
    """Discs on a faint ground, at rest and with a quarter of them up to four times as bright."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(SHAPE)
    discs = np.array([1 / (1 + np.exp(np.hypot(y - a, x - b) - 5)) for a, b in rng.uniform(0, SHAPE, (50, 2))])
    rest = rng.uniform(0.3, 1, len(discs))
    flashes = 3 * rng.random(len(discs)) * (rng.random(len(discs)) < 0.25)
    return [np.tensordot(brightness, discs, 1) + 0.3 + 0.4 * SCENE for brightness in (rest, rest + flashes)]


def least_area(displacement):
    (yy, yx), (xy, xx) = (np.gradient(part) for part in displacement)
    return ((1 + yy) * (1 + xx) - yx * xy).min()


@pytest.mark.parametrize("name", FIELDS)
def test_a_known_field(device, name):
    field, limit = FIELDS[name]
    found = vm.register(photons(SCENE, 4000), frame_under(name), model="elastic", device=device)
    assert (found.ok, found.method.endswith("+elastic"), found.matrix.shape) == (True, True, (3, 3))
    assert field_error(found, field) < limit
    errors = np.linalg.norm(found.displacement() - field, axis=0)
    assert found.trusted().mean() > 0.85
    assert (errors <= 2 * found.uncertainty_map()).mean() > 0.93


@pytest.mark.small
def test_a_tiny_volume(device):
    scene = np.float32(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(7, 11, 11)), 1))
    field = matrix_field(scene.shape, shift=(0.2, 0.4, -0.3))
    found = vm.register(scene, np.float32(deformed(scene, field)), model="elastic", volume=True, device=device)
    assert field_error(found, field, 2) < 0.1


def test_a_tiny_frame(device):
    field = matrix_field((22, 25), shift=(0.4, -0.3))
    scene = texture((22, 25), finest=1)
    frames = np.float32([scene, deformed(scene, field)])
    found = vm.register(*frames, model="elastic", max_shift_px=3, device=device)
    assert found.ok
    assert field_error(found, field, 4) < 0.1


def test_a_dim_frame_that_only_shifted_does_not_wobble():
    moved = deformed(SCENE, FIELDS["only shifted"][0])
    found = [vm.register(SCENE, photons(moved, 15, seed), model="elastic") for seed in range(6)]
    assert sorted(np.ptp(one.field.nodes[:2], axis=(1, 2, 3)).max() for one in found)[-2] < 1e-3


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_activity_is_not_motion(seed):
    rest, active = cells_that_flash(seed)
    field = FIELDS["only shifted"][0]
    found = vm.register(photons(rest, 2000), photons(deformed(active, field), 100), model="elastic")
    assert found.ok
    assert np.linalg.norm(found.displacement() - field, axis=0).max() < 0.15


def test_shading_and_inverted_contrast():
    field, (_, x) = FIELDS["smooth"][0], np.indices(SHAPE)
    found = vm.register(SCENE, 900 - frame_under("smooth") * (1 + x / 200), model="elastic")
    assert field_error(found, field) < 0.15


def test_the_map_leaves_out_what_does_not_match():
    frame = frame_under("smooth").copy()
    frame[:60, :70] = photons(texture((60, 70), 5) ** 2, 400)
    found = vm.register(SCENE, frame, model="elastic")
    errors = np.linalg.norm(found.displacement() - FIELDS["smooth"][0], axis=0)
    assert (found.ok, found.trusted()[:35, :45].any(), found.trusted()[80:-10, 90:-10].all()) == (True, False, True)
    assert errors[found.trusted()].max() < 1


def test_the_field_between_a_few_beads_is_not_trusted():
    points = np.zeros(SHAPE)
    points[tuple(np.random.default_rng(3).integers(10, 130, (2, 9)))] = 1
    beads, field = ndimage.gaussian_filter(points, 2) + 1e-4, smooth_field(SHAPE, 1, 20)
    found = vm.register(photons(beads, 2e4), photons(deformed(beads, field), 2e4, 1), model="elastic")
    assert (np.linalg.norm(found.displacement() - field, axis=0)[found.trusted()] < 1).mean() > 0.95
    assert found.trusted()[points > 0].all()


def random_pair(seed):
    """Fine, coarse, sparse or striped detail at 1 to 1,000 photons, under a smooth field, a scan's, both or neither."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(90, 200, 2))
    grain = 1.0 * (rng.random(shape) < rng.choice([0.001, 0.005])) if seed % 4 == 0 else rng.normal(size=shape)
    scene = ndimage.gaussian_filter(grain, [2, 1.5, 5, (9, 1.5)][seed % 4])
    scene = (scene - scene.min()) / (scene - scene.min()).mean() + 0.05
    sizes = rng.uniform(0.3, 2, 2) * rng.integers(0, 2, 2)
    field = smooth_field(shape, sizes[0], rng.uniform(20, 40), seed) + row_field(shape, sizes[1], 18, seed)
    field, dose = field + rng.uniform(-6, 6, (2, 1, 1)), 10 ** rng.uniform(0, 3)
    return photons(scene, dose * rng.choice([1, 30]), 1), photons(deformed(scene, field), dose, 2), field


def test_the_map_keeps_its_promise():
    count, within_twice, within_a_pixel = int(os.environ.get("VOXELMILL_PAIRS", "20")), [], []
    for seed in range(count):
        reference, frame, field = random_pair(seed)
        found = vm.register(reference, frame, model="elastic")
        if found.ok:
            errors, expected = np.linalg.norm(found.displacement() - field, axis=0), found.uncertainty_map()
            within_twice.append((errors <= 2 * expected)[np.isfinite(expected)].mean())
            within_a_pixel.append(errors[found.trusted()] <= 1)
    shares = np.mean(within_twice), np.concatenate(within_a_pixel).mean()
    print(f"{len(within_twice)} of {count} ok; within twice the map {shares[0]:.3f}; trusted rightly {shares[1]:.3f}")
    assert (len(within_twice) > 0.75 * count, min(shares) > 0.95) == (True, True)


def test_a_field_never_folds():
    """The right half has slid over the left, which no smooth field can undo."""
    scene = texture((141, 200))
    frames = np.array(
        [scene[:, :170]] * 2 + [np.c_[scene[:, :85], scene[:, 85 + gap : 170 + gap]] for gap in (4, 8, 14)]
    )
    for frame in frames[2:]:
        found = vm.register(frames[0], frame, model="elastic")
        assert least_area(found.displacement()) > 0
        assert found.trusted()[:, 84:88].mean() < 0.25


@pytest.mark.parametrize(
    "other", [texture(SHAPE, 3), np.zeros(SHAPE), np.ones((3, 4))], ids=["unrelated", "blank", "tiny"]
)
def test_what_cannot_match_is_not_ok(other):
    found = vm.register(SCENE, other, model="elastic")
    assert (found.ok, found.field, found.trusted().any(), found.displacement().any()) == (False, None, False, False)


def test_a_mask_and_a_region_are_left_out():
    frame, mask = frame_under("smooth").copy(), np.ones(SHAPE, bool)
    mask[:, :50] = False
    frame[:, :50] = 400 * SCENE[:, :50]
    for options in ({"mask": mask}, {"region": (55, 0, 108, 141)}):
        found = vm.register(SCENE, frame, model="elastic", **options)
        errors = np.linalg.norm(found.displacement() - FIELDS["smooth"][0], axis=0)
        assert (found.trusted()[:, :30].any(), errors[10:-10, 65:-10].mean() < 0.12) == (False, True)


def test_labels_points_and_the_inverse():
    found = vm.register(SCENE, frame_under("smooth"), model="elastic")
    places = np.indices(SHAPE) + found.displacement()
    labels = np.arange(np.prod(SHAPE), dtype=np.int64).reshape(SHAPE) + 2**40
    expected = ndimage.map_coordinates(labels, places, order=0, mode="nearest")
    assert (found.apply(labels, interpolation="nearest") == expected)[10:-10, 10:-10].mean() > 0.999

    points = np.moveaxis(np.indices(SHAPE)[::-1, ::9, ::11], 0, -1)
    moved = vm.transform_points(points, found)
    assert np.allclose(moved, np.moveaxis(places[::-1, ::9, ::11], 0, -1), atol=1e-4)
    assert np.allclose(vm.transform_points(moved, found, inverse=True), points, atol=1e-5)
    assert np.abs(vm.transform_points(moved, found.inverse()) - points)[2:-2, 2:-2].max() < 0.03
