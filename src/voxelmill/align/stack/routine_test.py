"""Long movies are registered in batches. Frames that are unusual must not be missed for that."""

import numpy as np
import pytest

import voxelmill as vm
from support import movies
from support.scenes import corner_error, motion, texture
from voxelmill import _native
from voxelmill._arrays import borrow

SHAPE = (139, 150)
CENTRE = (74.5, 69)
SCENE = texture((330, 340))


def wandering(count, degrees=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return [motion()] + [
        motion(*(rng.normal(0, 2, 2) + 0.15 * i), rng.normal(0, degrees), centre=CENTRE) for i in range(1, count)
    ]


def film(motions, dose, scene=SCENE, shape=SHAPE):
    return np.random.default_rng(1).poisson(dose * movies.filmed(scene, motions, shape)).astype(np.uint16)


def check(found, motions, shape=SHAPE):
    errors = np.array([corner_error(f.matrix, m, shape) for f, m in zip(found, motions, strict=True)])
    claimed = np.array([frame.uncertainty_px for frame in found])
    assert all(frame.ok for frame in found)
    assert np.all(errors < 4 * claimed + 0.1)
    assert np.mean(errors <= 2 * claimed + 0.01) > 0.9
    return errors


@pytest.mark.parametrize(("dose", "degrees"), [(2000, 0), (15, 0), (500, 0.6)])
def test_batches_are_as_exact_as_single_frames(kernel_device, dose, degrees):
    motions = wandering(67, degrees)
    frames = film(motions, dose)
    together, alone = (vm.align(frames, device=device)[1] for device in (kernel_device, "cpu"))
    assert check(together, motions).mean() < 1.15 * check(alone, motions).mean() + 0.002
    assert sum(frame.method == "correlation+pixels" for frame in together) > 45


def test_unusual_frames_get_the_full_search(kernel_device):
    motions = wandering(70)
    motions[9], motions[21], motions[33] = (
        motion(45, -38),
        motion(2, 1, 1.0, centre=CENTRE),
        motion(0, 0, 40, centre=CENTRE),
    )
    frames = film(motions, 2000)
    frames[40] = 0
    frames[53] = film([motion()], 2000, texture(SCENE.shape, seed=5))[0]
    with pytest.warns(vm.VoxelmillWarning):
        found = list(vm.align(frames, device=kernel_device)[1])
    assert [index for index, frame in enumerate(found) if not frame.ok] == [40, 53]
    check(found[:40] + found[41:53] + found[54:], motions[:40] + motions[41:53] + motions[54:])


def test_results_do_not_depend_on_the_batches(kernel_device, tmp_path):
    frames = film(wandering(67), 300)
    flat = np.linspace(0.8, 1.2, frames[0].size, dtype=np.float32).reshape(SHAPE)
    whole, found = vm.align(frames, flat=flat, device=kernel_device)
    np.save(tmp_path / "a.npy", frames)
    tiled, again = vm.align(vm.open(tmp_path / "a.npy"), flat=flat, memory="5M", device=kernel_device)
    np.testing.assert_array_equal([frame.matrix for frame in again], [frame.matrix for frame in found])
    np.testing.assert_array_equal(np.asarray(tiled), whole)


@pytest.mark.small
def test_a_batch_of_two_tiny_frames(kernel_device):
    shifts = [(0, 0), (1.3, -0.6), (-0.8, 1.1)]
    frames = film([motion(*shift) for shift in shifts], 20000, texture((80, 80)), (26, 29))
    reference, moving = (borrow(part, "frames").array for part in (frames[0], frames[1:]))
    np.testing.assert_allclose(_native.batch_shifts(reference, moving, kernel_device), shifts[1:], atol=0.05)
