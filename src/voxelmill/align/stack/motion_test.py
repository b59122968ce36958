"""Stacks that deform, and stacks of volumes."""

import functools

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.deformations import deformed, field_error, matrix_field, photons, row_field, smooth_field
from support.scenes import texture

SHAPE = (90, 110)
SCENE = texture(SHAPE) ** 2
FIELDS = [np.zeros((2, *SHAPE))] + [smooth_field(SHAPE, 0.8, 18, i) + 0.6 * i for i in range(1, 7)]
DRIFT = np.array([[0, 0, 0], [0.6, 1.2, -0.7], [1.9, -2.1, 1.4], [3.3, 2.6, 3.1]])


@functools.cache
def movie():
    return np.uint16([photons(deformed(SCENE, field), 600, i) for i, field in enumerate(FIELDS)])


@functools.cache
def sinking():
    beads = ndimage.gaussian_filter(1.0 * (np.random.default_rng(0).random((28, 60, 70)) < 0.004), 1.5)
    volumes = [ndimage.shift(beads / beads.max(), shift)[6:-6, 6:-6, 6:-6] for shift in DRIFT]
    return vm.Image(
        np.uint16([photons(v + 0.02, 500, i) for i, v in enumerate(volumes)]), "TZYX", {"Z": 1, "Y": 1, "X": 1}
    )


def shifts_of(frames):
    return np.array([frame.displacement().mean((1, 2, 3)) for frame in frames])


def test_a_deforming_movie(device):
    aligned, frames = vm.align(movie(), model="elastic", device=device)
    assert (frames[0].method, frames[0].displacement().any()) == ("reference", False)
    assert max(field_error(frame, field) for frame, field in zip(frames, FIELDS, strict=True)) < 0.15
    assert np.abs(aligned.mean(0) - 600 * SCENE)[10:-10, 10:-10].mean() < 6
    assert np.array_equal(frames.apply(movie(), device=device), aligned)


@pytest.mark.parametrize("reference", ["first", "previous", SCENE], ids=["first", "previous", "image"])
def test_other_references(reference):
    _, frames = vm.align(movie()[:4], model="elastic", reference=reference)
    for frame, field in zip(frames[1:], FIELDS[1:], strict=False):
        assert field_error(frame, field) < min(0.2, 2 * frame.uncertainty_px)


def test_the_default_model_names_the_elastic_one():
    scene = texture((200, 220))
    for size_px, advice in ((0, ""), (0.8, "elastic")):
        stack = np.array(
            [
                photons(deformed(scene, smooth_field(scene.shape, size_px * (i > 0), 20, i) + i), 200, i)
                for i in range(4)
            ]
        )
        assert vm.align(vm.Image(stack, "TYX"))[0].report["wider_model"] == advice


def test_hot_pixels_do_not_pin_the_field():
    stack, rng = movie()[:4].copy(), np.random.default_rng(0)
    stack[:, rng.integers(0, 90, 30), rng.integers(0, 110, 30)] = rng.integers(2000, 60000, 30)
    _, frames = vm.align(stack, model="elastic")
    assert field_error(frames[3], FIELDS[3]) < 0.15


def test_a_sheared_first_frame_does_not_shear_the_movie():
    fields = [row_field(SHAPE, 1.5, 12)] + [matrix_field(SHAPE, shift=(i / 3, -i / 2)) for i in range(11)]
    stack = np.array([photons(deformed(SCENE, field), 300, i) for i, field in enumerate(fields)])
    aligned, frames = vm.align(vm.Image(stack, "TYX"), model="elastic")
    assert aligned.report["reference"] == "mean shape"
    assert frames[5].displacement().std((1, 2)).max() < 0.25
    assert np.abs(aligned.data[0] - aligned.data[1:].mean(0))[12:-12, 12:-12].mean() < 9


def test_a_bent_section_is_straightened():
    block = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(7, *SHAPE)), (4, 2, 2))
    field = smooth_field(SHAPE, 1, 18)
    block[3] = deformed(block[3], field)
    _, frames = vm.align(vm.Image(np.float32(block), "ZYX"), model="elastic", reference="sections")
    assert (frames[3].displacement() - field)[:, 8:-8, 8:-8].std((1, 2)).max() < 0.3


def test_a_blank_frame_is_flagged_and_strict_fails():
    stack = movie()[:5] * (np.arange(5) != 2)[:, None, None]
    with pytest.warns(vm.VoxelmillWarning, match="1 of 5"):
        _, frames = vm.align(stack, model="elastic")
    assert (frames[2].reason, frames[2].trusted().any()) == ("the frame is blank", False)
    with pytest.raises(vm.ResultError, match="frame 2"):
        vm.align(stack, model="elastic", strict=True)


def test_a_cropped_canvas_holds_no_fill():
    aligned, frames = vm.align(movie() + 1.0, model="elastic", canvas="crop", fill=np.nan)
    assert (np.isnan(aligned).any(), aligned.shape[1] > 70) == (False, True)
    places = np.indices(aligned.shape[1:]) + frames[4].displacement()
    again = ndimage.map_coordinates(movie()[4] + 1.0, places, order=3, mode="nearest")
    assert np.abs(again - aligned[4]).mean() < 2


def test_drift_along_z_is_removed_by_default(device):
    aligned, frames = vm.align(sinking(), device=device)
    errors = np.linalg.norm(shifts_of(frames) - DRIFT, axis=1)
    assert (frames[3].matrix.shape, aligned.report["depth"]) == ((3, 3), "measured")
    assert all(error <= min(0.06, 2 * frame.uncertainty_px) for error, frame in zip(errors, frames, strict=True))
    inner = np.s_[1:-5, 4:-4, 4:-4]
    assert np.corrcoef(aligned.data[3][inner].ravel(), aligned.data[0][inner].ravel())[0, 1] > 0.97


@pytest.mark.parametrize(
    "options", [{"reference": "previous"}, {"model": "elastic"}, {"volume": True}, {"volume": True, "model": "elastic"}]
)
def test_depth_under_other_options(options):
    _, frames = vm.align(sinking(), **options)
    # A field within the planes is found on projections, which differ by the planes that have left.
    assert (np.abs(shifts_of(frames) - DRIFT) < ([0.1, 0.25, 0.25] if options == {"model": "elastic"} else 0.1)).all()
    assert frames[1].matrix.shape == ((4, 4) if "volume" in options else (3, 3))


def test_channels_labels_and_projections_follow_the_depth():
    stack = vm.Image(np.stack([sinking().data, sinking().data // 2], 2, dtype=np.float32), "TZCYX")
    aligned, frames = vm.align(stack, channel=0, canvas="crop")
    assert (aligned.shape[1], frames.origin_z, frames.planes) == (12, 0, 16)
    assert np.array_equal(frames.apply(vm.Image(stack.data[:, :, 0], "TZYX")).data, aligned.data[:, :, 0])
    assert frames.apply(vm.Image(stack.data[:, 0, 0], "TYX")).shape == (4, *frames.canvas_shape)
    assert np.array_equal(frames[3].apply(stack.data[3, :, 0]), aligned.data[3, :, 0])
    assert frames.aligned_points([20, 20, 10], 3)[2] == pytest.approx(10 - DRIFT[3, 0], abs=0.05)
    with pytest.raises(vm.ArgumentError, match="of 16x48x58, but the image has 4 of 9x48x58"):
        frames.apply(vm.Image(stack.data[:, :9, 0], "TZYX"))


def test_a_stack_that_does_not_sink_is_aligned_as_its_planes_are():
    volume = sinking().data[0] / 1.0
    stack = vm.Image(
        np.array([photons(ndimage.shift(volume, (0, i, -i), mode="nearest"), 1, i) for i in range(3)]), "TZYX"
    )
    assert np.array_equal(vm.align(stack)[0].data, vm.align(stack, depth=False)[0].data)


@pytest.mark.parametrize(("planes", "finding"), [(3, "too few planes"), (8, "no detail along Z")])
def test_a_depth_that_cannot_be_told_is_left(planes, finding):
    stack = np.array([[photons(np.roll(SCENE, i, 1), 200, 9 * i + z) for z in range(planes)] for i in range(3)])
    aligned, frames = vm.align(vm.Image(stack, "TZYX"))
    assert (aligned.report["depth"], [(frame.ok, frame.shift_z) for frame in frames]) == (finding, [(True, 0)] * 3)


def drifting(scene, drift, margin, gain=1):
    inner = tuple(slice(length, -length) for length in margin)
    volumes = [gain * ndimage.shift(scene, shift, mode="nearest")[inner] for shift in drift]
    return vm.Image(np.array([photons(volume, 100, i) + 1 for i, volume in enumerate(volumes)]), "TZYX")


@pytest.mark.parametrize(
    ("sigma", "last", "margin"),
    [((5, 1.5, 1.5), (3.3, 3, -5), (8, 8, 8)), (1.5, (13, 1, 0), (14, 3, 3))],
    ids=["long along Z", "nearly out of the field"],
)
def test_hard_depths(sigma, last, margin):
    points = np.random.default_rng(1).random(np.add((18, 56, 60), 2 * np.array(margin))) < 0.003
    scene, drift = ndimage.gaussian_filter(1.0 * points, sigma), np.linspace(0, 1, 5)[:, None] * last
    _, frames = vm.align(drifting(scene / scene.max() * 3, drift, margin))
    assert np.linalg.norm(shifts_of(frames) - drift, axis=1).max() < 0.1


def test_light_that_fades_with_depth_tells_no_depth():
    scene, drift = np.broadcast_to(SCENE, (14, *SHAPE)), [(0, i, -i) for i in range(3)]
    aligned, frames = vm.align(drifting(scene, drift, (1, 8, 8), np.exp(-np.arange(12) / 8)[:, None, None]))
    assert (aligned.report["depth"], [frame.shift_z for frame in frames]) == ("no detail along Z", [0, 0, 0])


def test_a_blank_volume_takes_the_depth_of_its_neighbours():
    stack = vm.Image(sinking().data * (np.arange(4) != 2)[:, None, None, None], "TZYX")
    for options in ({}, {"volume": True}):
        with pytest.warns(vm.VoxelmillWarning, match="1 of 4"):
            _, frames = vm.align(stack, **options)
        assert shifts_of(frames)[2] == pytest.approx((DRIFT[1] + DRIFT[3]) / 2, abs=0.3)


@pytest.mark.parametrize(
    ("image", "cause"),
    [(vm.Image(np.ones((3, 4, 30, 30)), "TZYX"), "4 planes"), (np.ones((9, 30, 30)), "only one volume")],
)
def test_what_is_no_stack_of_volumes_is_named(image, cause):
    with pytest.raises(vm.ArgumentError, match=cause):
        vm.align(image, volume=True)
