import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.scenes import corner_error, motion, texture, view

SCENE = texture((300, 330))
STILL = view(SCENE, np.eye(3))
MOTIONS = {
    "shift": motion(7.37, -4.81),
    "rigid": motion(3.2, 5.1, 31),
    "similarity": motion(-6.3, 2.2, -4, (1.12, 1.12)),
    "affine": motion(4.4, 9.6, 3, (0.97, 1.04)),
    "homography": motion(2, -3, 2) @ [[1, 0, 0], [0, 1, 0], [2e-4, -1e-4, 1]],
}
SHIFT = MOTIONS["shift"]
SHIFTED = view(SCENE, SHIFT)


def counts(frame, dose, seed):
    return np.random.default_rng(seed).poisson(dose * frame.clip(0)).astype(np.uint16)


def assert_found(found, true, limit, shape=STILL.shape):
    assert found.ok, found.reason
    assert corner_error(found.matrix, true, shape) < limit


@pytest.mark.parametrize("model", MOTIONS)
def test_each_model_under_another_brightness(device, model):
    found = vm.register(STILL, 300 * view(SCENE, MOTIONS[model]) - 40, model=model, device=device)
    assert_found(found, MOTIONS[model], 0.02)
    assert (found.method, found.inliers > 50, found.residual_px < 0.05) == ("sift+pixels", True, True)


def test_a_model_stays_exactly_itself(device):
    assert np.array_equal(vm.register(STILL, SHIFTED, model="shift", device=device).matrix[:, :2], np.eye(3)[:, :2])
    assert np.linalg.det(vm.register(STILL, SHIFTED, model="rigid", device=device).matrix) == pytest.approx(
        1, abs=1e-12
    )


def test_without_refinement(device):
    found = vm.register(STILL, view(SCENE, MOTIONS["affine"]), refine=False, device=device)
    assert found.method == "sift"
    assert_found(found, MOTIONS["affine"], 0.15)


@pytest.mark.parametrize("degrees", [4, 130])
def test_correlation_takes_over_at_low_dose(device, degrees):
    true = motion(5.5, -8.2, degrees)
    found = vm.register(counts(STILL, 4, 1), counts(view(SCENE, true), 4, 2), model="rigid", device=device)
    assert found.method == "correlation+pixels"
    assert_found(found, true, 1)


def test_the_uncertainty_is_the_size_of_the_error():
    found = [vm.register(counts(STILL, 60, seed), counts(SHIFTED, 60, seed + 50), device="cpu") for seed in range(12)]
    ratio = np.mean([corner_error(r.matrix, SHIFT) / r.uncertainty_px for r in found])
    assert 0.4 < ratio < 1.3


def test_hot_pixels_nan_and_infinity(device):
    still, moved = STILL.copy(), SHIFTED.copy()
    hot = np.random.default_rng(0).random(still.shape) < 0.002
    still[hot] = moved[hot] = 1e6
    moved[50:54], moved[100, 100], still[:, :30] = np.nan, np.inf, np.nan
    assert_found(vm.register(still, moved, device=device), SHIFT, 0.03)


def test_flat_dark_mask_and_region(device):
    rng = np.random.default_rng(0)
    flat, dark = rng.uniform(0.3, 2, STILL.shape), rng.uniform(0, 1, STILL.shape)
    flats = [flat + dark + 0.1, flat + dark - 0.1]
    assert_found(
        vm.register(STILL * flat + dark, SHIFTED * flat + dark, flat=flats, dark=dark, device=device), SHIFT, 0.01
    )
    # Two thirds of the frame stand still, and would win.
    moving_part = np.indices(STILL.shape)[1] > 125
    mixed = np.where(moving_part, SHIFTED, STILL)
    assert_found(vm.register(STILL, mixed, model="shift", mask=moving_part, device=device), SHIFT, 0.01)
    assert_found(vm.register(STILL, mixed, model="shift", region=(127, 10, 60, 140), device=device), SHIFT, 0.01)


def test_shading_and_a_changed_patch_do_not_pull(device):
    moved = SHIFTED + np.linspace(0, 0.5, STILL.shape[1], dtype=np.float32) ** 2
    moved[20:70, 30:90] = STILL[90:140, 100:160]
    assert_found(vm.register(STILL, moved, device=device), SHIFT, 0.05)


def test_smooth_blobs(device):
    rows, columns = np.indices((128, 128))
    blobs = sum(np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 200) for x, y in ((40, 50), (85, 70), (60, 95)))
    found = vm.register(blobs, ndimage.shift(blobs, (3, 5), mode="nearest"), model="shift", device=device)
    assert_found(found, motion(5, 3), 0.02)


def test_a_smaller_frame_and_a_half_turn(device):
    assert_found(vm.register(STILL, STILL[30:130, 41:160], device=device), motion(-41, -30), 0.01)
    assert_found(vm.register(STILL, STILL[::-1, ::-1], model="rigid", device=device), motion(degrees=180), 0.005)


def one_bright_pixel():
    frame = np.zeros_like(STILL)
    frame[70, 70] = 1e9
    return frame


UNUSABLE = {
    "blank": np.zeros_like(STILL),
    "one bright pixel": one_bright_pixel(),
    "all NaN": np.full_like(STILL, np.nan),
    "noise": np.random.default_rng(3).random(STILL.shape, np.float32),
    "unrelated": texture(STILL.shape, seed=9),
    "mirrored": STILL[::-1],
    "tiny": STILL[:3, :9],
    "empty": STILL[:0],
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_frame_is_flagged(device, name):
    for found in (vm.register(STILL, UNUSABLE[name], device=device), vm.register(UNUSABLE[name], STILL, device=device)):
        assert (found.ok, bool(found.reason)) == (False, True)
        assert np.array_equal(found.matrix, np.eye(3))


@pytest.mark.small
def test_a_blank_reference_is_named(device):
    assert vm.register(np.ones((65, 67), np.uint8), STILL, device=device).reason == "the reference is blank"


@pytest.mark.parametrize("dose", [100, 1e4])
def test_stripes_do_not_fix_a_shift(device, dose):
    stripes = np.broadcast_to(SCENE[0], (160, 330))
    assert not vm.register(
        counts(stripes[:, :192], dose, 0), counts(stripes[:, 5:197], dose, 1), model="shift", device=device
    ).ok


def test_too_simple_a_model_is_named(device):
    assert "affine" in vm.register(STILL, view(SCENE, MOTIONS["rigid"]), model="shift", device=device).reason


def test_the_same_answer_twice(device):
    pair = counts(STILL, 30, 1), counts(SHIFTED, 30, 2)
    assert np.array_equal(vm.register(*pair, device=device).matrix, vm.register(*pair, device=device).matrix)


@pytest.mark.parametrize(
    "options",
    [{"model": "fluid"}, {"flat": np.ones((3, 3))}, {"mask": np.zeros(STILL.shape)}, {"region": (100, 0, 100, 50)}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(vm.ArgumentError, match=next(iter(options))):
        vm.register(STILL, STILL, **options)
