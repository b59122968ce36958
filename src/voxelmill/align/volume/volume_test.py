"""Motion in 3D between two volumes."""

import functools

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import voxelmill as vm
from support.deformations import deformed, field_error, matrix_field, photons, smooth_field

SHAPE = (31, 45, 53)


@functools.cache
def tissue(shape=SHAPE, sigma=1.5, seed=0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return np.float32(1 + 0.25 * values / values.std())


def turn(*degrees):
    return Rotation.from_rotvec(degrees, degrees=True).as_matrix()


def under_matrix(scene, linear, shift):
    """The volume and the field, for a map about the centre in (z, y, x)."""
    centre, back = (np.array(scene.shape) - 1) / 2, np.linalg.inv(linear)
    volume = ndimage.affine_transform(scene, back, centre - back @ (centre + shift), order=3, mode="reflect")
    return volume, matrix_field(scene.shape, linear, shift)


LINEAR = {
    "shift": np.eye(3),
    "rigid": turn(4, -3, 6),
    "similarity": 1.04 * turn(-2, 3, 1),
    "affine": turn(2, 0, 3) @ [[1.03, 0.02, 0], [0, 0.97, 0.03], [0.01, 0, 1]],
}


@pytest.mark.parametrize("model", LINEAR)
def test_each_model(device, model):
    moving, field = under_matrix(tissue(), LINEAR[model], (2.3, -4.6, 5.2))
    found = vm.register(tissue(), photons(moving, 200), model=model, volume=True, device=device)
    assert (found.ok, found.matrix.shape) == (True, (4, 4))
    assert field_error(found, field, 1) < min(0.04, 2 * found.uncertainty_px)
    assert np.allclose(found.matrix[:3, :3], LINEAR[model][::-1, ::-1], atol=2e-3 * (model != "shift"))


@pytest.mark.parametrize("degrees", [(100, 0, 0), (0, 0, -50), (14, -15, 13)])
def test_large_turns(degrees):
    scene = tissue((40, 41, 43), 2)
    moving, field = under_matrix(scene, turn(*degrees), (1, 2, -1.5))
    found = vm.register(scene, moving, model="rigid", volume=True)
    assert field_error(found, field, 1) < 0.03


def test_auto_turns_only_if_the_data_does():
    for model in ("shift", "rigid"):
        moving, _ = under_matrix(tissue(), LINEAR[model], (1, 2, 3))
        found = vm.register(tissue(), photons(moving, 50), model="auto", volume=True)
        assert np.array_equal(found.matrix[:3, :3], np.eye(3)) == (model == "shift")


def test_a_turn_is_rigid_in_true_space():
    scene, size = tissue((60, 51, 55), 3), {"Z": 1.5, "Y": 0.5, "X": 0.5}
    moving, field = under_matrix(scene, turn(0, 7, -5), (1.5, 2, 0))
    found = vm.register(
        vm.Image(scene[::3], "ZYX", size), vm.Image(moving[::3], "ZYX", size), model="rigid", volume=True
    )
    assert field_error(found, field[:, ::3] / np.reshape([3, 1, 1], (3, 1, 1, 1)), 1) < 0.04
    in_space = np.diag([1, 1, 3]) @ found.matrix[:3, :3] @ np.diag([1, 1, 1 / 3])
    assert np.allclose(in_space @ in_space.T, np.eye(3), atol=1e-9)


@functools.cache
def bent_pair():
    field = smooth_field(SHAPE, 0.8, 12) + 1
    return photons(tissue(), 1000), photons(deformed(tissue(), field), 200, 1), field


def test_a_field(device):
    reference, moving, field = bent_pair()
    found = vm.register(reference, moving, model="elastic", volume=True, device=device)
    assert field_error(found, field, 5) < 0.1
    assert (np.linalg.norm(found.displacement() - field, axis=0) <= 2 * found.uncertainty_map()).mean() > 0.93


@pytest.mark.parametrize("seed", range(4))
def test_a_volume_so_bent_that_no_matrix_holds_most_of_it(seed):
    field = smooth_field(SHAPE, 1.4, 20, seed)
    found = vm.register(
        photons(tissue(), 100), photons(deformed(tissue(), field), 100, 1), model="elastic", volume=True
    )
    assert (found.reason, field_error(found, field, 6) < 0.15) == ("", True)


def test_volumes_that_do_not_fit_are_binned(tmp_path):
    scene = tissue((50, 100, 110), 3)
    moving, field = under_matrix(scene, turn(3, 0, 0), (2.2, -3.1, 4.7))
    np.save(tmp_path / "a.npy", scene)
    np.save(tmp_path / "b.npy", moving)
    for model in ("rigid", "elastic"):
        found = vm.register(vm.open(tmp_path / "a.npy"), tmp_path / "b.npy", model=model, volume=True, memory="4M")
        assert field_error(found, field) < 0.08


def test_shared_borders_do_not_pin_the_volumes():
    moving, field = under_matrix(tissue(), np.eye(3), (1.4, 0.7, -1.8))
    z, _, x = np.indices(SHAPE)
    is_inside = (x > z / 2) & (x < 36 + z / 2) & (z > 2)
    found = vm.register(
        photons(tissue() + 3, 100) * is_inside, photons(moving + 3, 100, 1) * is_inside, model="shift", volume=True
    )
    assert field_error(found, field) < 0.06


FLICKER = 1 + 0.05 * np.random.default_rng(1).normal(size=(2, SHAPE[0], 1, 1))
POWER_STEPS = 1 + 0.2 * (np.arange(SHAPE[0]) // 7)[:, None, None]


@pytest.mark.parametrize(
    "light", [FLICKER, FLICKER[[0, 0]], [POWER_STEPS] * 2], ids=["flicker", "the same in both", "power steps"]
)
def test_the_light_of_whole_planes_is_not_taken_for_depth(device, light):
    faint = tissue(sigma=2.5) + 2
    moving, _ = under_matrix(faint, np.eye(3), (2.4, 0.7, -1.8))
    pair = photons(faint * light[0], 100), photons(moving * light[1], 100, 1)
    found = vm.register(*pair, model="shift", volume=True, device=device)
    assert found.ok
    assert abs(found.matrix[2, 3] - 2.4) < min(0.15, 3 * found.uncertainty_px)


def lattice():
    z, y, x = np.indices(SHAPE)
    return np.cos(0.8 * z) + np.cos(0.7 * y) + np.cos(0.6 * x)


@pytest.mark.parametrize(
    ("reference", "moving", "cause"),
    [
        (tissue(), tissue(seed=1), "chance"),
        (tissue(), np.zeros(SHAPE), "blank"),
        (lattice(), np.roll(lattice(), 1, 1), "repeats"),
        (*(photons(np.broadcast_to(tissue()[0], SHAPE), 100, seed) for seed in (0, 1)), "every direction"),
    ],
    ids=["unrelated", "blank", "lattice", "alike in every plane"],
)
def test_what_cannot_be_told_is_not_ok(reference, moving, cause):
    found = vm.register(reference, moving, model="shift", volume=True)
    assert (found.ok, cause in found.reason, np.array_equal(found.matrix, np.eye(4))) == (False, True, True)


@pytest.mark.parametrize(
    ("volume", "options", "cause"),
    [
        (tissue()[:3], {}, "has 3 planes; motion in 3D needs at least 5"),
        (tissue()[0], {}, "must have planes, rows and columns"),
        (np.stack([tissue()] * 2), {}, "must be one volume"),
        (tissue(), {"model": "homography"}, "for planes"),
    ],
)
def test_bad_input_is_named(volume, options, cause):
    with pytest.raises(vm.ArgumentError, match=cause):
        vm.register(volume, volume, volume=True, **options)
