import itertools
import json

import numpy as np
import pytest
from scipy import fft, ndimage
from skimage import data

import voxelmill as vm
from support.machine import command

TISSUE = ndimage.gaussian_filter(255.0 - data.camera()[60:252, 150:342], 0.8)
TISSUE = (TISSUE - TISSUE.min()) / (TISSUE - TISSUE.min()).mean()


def expose(photons, seed=0, gain=2.2, offset=100, read_noise=3):
    rng = np.random.default_rng(seed)
    return (gain * rng.poisson(photons) + rng.normal(offset, read_noise, np.shape(photons))).round().astype(np.uint16)


def gain_db(result, noisy, truth):
    return 10 * np.log10(np.mean((noisy - truth) ** 2) / np.mean((result - truth) ** 2))


def best_gaussian_db(noisy, truth):
    return max(gain_db(ndimage.gaussian_filter(1.0 * noisy, sigma), noisy, truth) for sigma in (0.7, 1, 1.5, 2, 3, 5))


def haar(length):
    if length == 1:
        return np.ones((1, 1))
    return np.vstack([np.kron(haar(length // 2), [1, 1]), np.kron(np.eye(length // 2), [1, -1])]) / 2**0.5


def reference_pass(noisy, pilot, level):
    """groups.hpp, in float64 and with plain loops."""
    side, step, search, first = (8, 4, 24, -13) if noisy.ndim == 2 else (4, 3, 8, -4)
    first, phase = (first, 0) if pilot is None else (1 - search - first, 2)
    guide, inner = noisy if pilot is None else pilot, tuple(range(1, noisy.ndim + 1))
    blocks, guides = (np.lib.stride_tricks.sliding_window_view(each, (side,) * noisy.ndim) for each in (noisy, guide))
    window = np.prod(np.meshgrid(*[np.kaiser(side, 2.5)] * noisy.ndim), axis=0)
    offsets = np.array(list(itertools.product(range(search), repeat=noisy.ndim)))
    last, sums, weights = np.array(noisy.shape) - side, np.zeros(noisy.shape), np.zeros(noisy.shape)
    for place in itertools.product(*(np.arange(-phase, end + step, step).clip(0, end) for end in last)):
        inside = offsets[((offsets + first + place >= 0) & (offsets + first + place <= last)).all(1)]
        distances = ((guides[tuple((inside + first + place).T)] - guides[place]) ** 2).sum(inner)
        inside = inside[np.argsort(distances)]
        if noisy.ndim == 2:
            inside = inside[np.sort(np.unique(inside // 3, axis=0, return_index=True)[1])]
        members = np.vstack([inside[:16] + first + place, np.tile(place, (16, 1))])[:16]
        own, guiding = (
            np.tensordot(haar(16), fft.dctn(each[tuple(members.T)], axes=inner, norm="ortho"), 1)
            for each in (blocks, guides)
        )
        kept = 1.0 * (abs(own) > level) if pilot is None else guiding**2 / (guiding**2 + level)
        kept.flat[0] = 1
        filtered = fft.idctn(np.tensordot(haar(16).T, own * kept, 1), axes=inner, norm="ortho")
        for corner, block in zip(members, filtered, strict=True):
            where = tuple(slice(start, start + side) for start in corner)
            sums[where] += window * block
            weights[where] += window
    return sums / weights


def halved(values):
    padded = np.pad(values, [(0, length % 2) for length in values.shape], constant_values=np.nan)
    pairs = padded.reshape([part for length in padded.shape for part in (length // 2, 2)])
    return np.nanmean(pairs, tuple(range(1, pairs.ndim, 2)))


def enlarged(values, shape):
    for axis, length in enumerate(shape):
        places = np.arange(length)[:, None] / 2 - 0.25
        sources = np.floor(places).astype(int) + np.arange(-2, 4)
        weights = np.exp(-((sources - places) ** 2) / 2)
        rows = np.moveaxis(values, axis, -1)[..., sources.clip(0, values.shape[axis] - 1)]
        values = np.moveaxis((rows * weights).sum(-1) / weights.sum(1), -1, axis)
    return values


@pytest.mark.parametrize(
    ("shape", "levels"),
    [
        ((29, 43), (2.7, 0.7)),
        ((9, 11, 14), (3, 0.8)),
        pytest.param((8, 9), (2.7, 0.7), marks=pytest.mark.small),
        pytest.param((4, 8, 8), (3, 0.8), marks=pytest.mark.small),
    ],
)
def test_one_scale_against_plain_loops(device, shape, levels):
    rng = np.random.default_rng(0)
    noisy = (
        (30 * ndimage.gaussian_filter(rng.normal(size=shape), 2) + rng.normal(size=shape)).astype("f4").astype(float)
    )
    exact = reference_pass(noisy, reference_pass(noisy, None, levels[0]), levels[1])
    lacking = halved(noisy - exact)
    exact += enlarged(enlarged(halved(lacking), lacking.shape), shape)
    result = vm.denoise(vm.Image(50 + 3 * noisy, "ZYX"[-len(shape) :]), read_noise=3, offset=50, device=device)
    # A near tie between two blocks can fall either way in float32.
    errors = np.abs((result.data - 50) / 3 - exact)
    assert result.dtype == np.float32
    assert np.median(errors) < 2e-3
    assert errors.max() < 0.1


@pytest.mark.parametrize(("photons", "margin_db"), [(0.1, -0.2), (3, 0.5), (50, 0.5)])
def test_frames_beat_a_gaussian_and_keep_their_brightness(photons, margin_db):
    counts = np.random.default_rng(1).poisson(photons * TISSUE).astype(np.uint16)
    result = vm.denoise(counts)
    assert gain_db(result, counts, photons * TISSUE) > best_gaussian_db(counts, photons * TISSUE) + margin_db
    assert result.mean() == pytest.approx(counts.mean(), rel=0.004)


def test_the_noise_is_measured_for_each_channel():
    scene = np.kron(np.geomspace(0.1, 40, 16).reshape(4, 4), np.ones((64, 64)))
    sparse = 7 * np.random.default_rng(2).poisson(scene / 50)
    clipped = (expose(scene).astype(float) - 102).clip(0, 70)
    report = vm.denoise(vm.Image(np.array([expose(scene), sparse, clipped]), "CYX")).report
    assert report["gain"] == pytest.approx([2.2, 7, 2.2], rel=0.12)
    assert report["offset"][:2] == pytest.approx([100, 0], abs=1.5)
    assert report["read_noise"][:2] == pytest.approx([3, 0], abs=0.8)


def test_noise_that_is_not_white():
    truth, noisy = (
        ndimage.shift(1.0 * each, 0.5, order=1, mode="mirror") for each in (100 + 11 * TISSUE, expose(5 * TISSUE))
    )
    result = vm.denoise(vm.Image(noisy))
    assert result.report["spectrum"][0][0] > 20 * result.report["spectrum"][0][63]
    as_white = vm.denoise(noisy, **{name: result.report[name] for name in ("gain", "offset", "read_noise")})
    assert gain_db(result.data, noisy, truth) > max(gain_db(as_white, noisy, truth) + 1, best_gaussian_db(noisy, truth))


def test_a_volume_gains_from_its_depth():
    field = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(24, 48, 48)), 5, mode="wrap")
    photons = 2 + 10 * np.exp(-((field / field.std() / 0.25) ** 2))
    counts, truth = expose(photons), 100 + 2.2 * photons
    in_depth, apart = (vm.denoise(vm.Image(counts, "ZYX", {"Z": spacing, "X": 1})) for spacing in (1, 20))
    assert (in_depth.report["across"], apart.report["across"]) == ("ZYX", "YX")
    assert gain_db(in_depth.data, counts, truth) > gain_db(apart.data, counts, truth) + 2


def test_a_movie_keeps_a_flash_and_does_not_foretell_it():
    cell, frames = np.hypot(*(np.indices((48, 48)) - 20)) < 4.5, np.arange(120)
    trace = 12 * (frames >= 60) * np.exp((60 - frames).clip(None, 0) / 6)
    photons = 4 * TISSUE[:48, :48] + trace[:, None, None] * cell
    counts, truth = expose(photons), 100 + 2.2 * photons
    result = vm.denoise(vm.Image(counts, "TYX")).data
    assert gain_db(result, counts, truth) > 18
    found = (result[:, cell].mean(1) - truth[0, cell].mean()) / 2.2
    assert found[60] > 0.85 * 12
    assert found[:60].max() < 0.1 * 12


def test_it_invents_nothing_and_leaves_clean_images():
    counts = expose(np.full((128, 128), 5.0))
    left = (vm.denoise(counts) - 111) / counts.std()
    assert left.std() < 0.08
    assert np.abs(left).max() < 0.5
    smooth = ndimage.gaussian_filter(np.random.default_rng(4).random((100, 100), np.float32), 2)
    assert np.abs(vm.denoise(smooth) - smooth).max() < 1e-3 * np.ptp(smooth)
    for image in (
        np.full((20, 20), 7, np.uint8),
        smooth > 0.5,
        data.shepp_logan_phantom().astype("f4"),
        np.zeros((0, 9, 9)),
    ):
        np.testing.assert_array_equal(vm.denoise(image), image)


@pytest.mark.parametrize(
    ("axes", "shape", "memory"),
    [("YX", (45, 1501), "3M"), ("ZYX", (7, 33, 397), "4M"), ("TYX", (9, 9, 301), "600K"), ("TYX", (601, 8, 9), "500K")],
)
def test_tiles_give_the_bytes_of_the_whole(device, axes, shape, memory):
    image = vm.Image(expose(np.resize(4 * TISSUE[0], shape)), axes)
    seen = []
    tiled = vm.denoise(image, device=device, memory=memory, progress=lambda done, total: seen.append(done))
    assert len(set(seen)) > 1
    assert np.array_equal(tiled.data, vm.denoise(image, device=device, threads=1).data)


@pytest.mark.small
@pytest.mark.parametrize("axes", ["IYX", "TYX"])
def test_gaps_stay_gaps_and_do_not_spread(device, axes):
    counts = expose(np.full((8, 8, 8) if axes == "TYX" else (1, 9, 12), 20.0)).astype(np.float32)
    counts[:, 2, 3], counts[0, 5, 5], counts[0, 7, 1], counts[0, 0, 6] = 65535, np.nan, np.inf, 1e30
    result = vm.denoise(vm.Image(counts, axes, invalid_value=65535), gain=2.2, offset=100, read_noise=3, device=device)
    assert np.isnan(result.invalid_value)
    gaps = ~(counts < 60000)
    np.testing.assert_array_equal(result.data[gaps], np.where(counts == 65535, np.nan, counts)[gaps])
    assert np.abs(result.data[~gaps] - 144).max() < 30


def test_any_axes_and_a_given_model():
    counts = expose(np.broadcast_to(4 * TISSUE[:16, :20, None], (8, 4, 16, 20, 2)) * [1, 5])
    result = vm.denoise(vm.Image(counts, "TZYXS"))
    assert result.report["across"] == "TZYX"
    model = {name: result.report[name] for name in ("gain", "offset", "read_noise", "spectrum")}
    turned = vm.denoise(vm.Image(counts.transpose(1, 4, 0, 2, 3), "ZCTYX"), **model)
    assert np.array_equal(turned.data, result.data.transpose(1, 4, 0, 2, 3))
    assert vm.denoise(vm.Image(counts[:3, 0, ..., 0], "TYX")).report["across"] == "YX"


def test_the_command_and_what_was_removed(tmp_path):
    counts = expose(4 * TISSUE[:64, :64])
    np.save(tmp_path / "in.npy", counts)
    printed = json.loads(command("denoise", tmp_path / "in.npy", tmp_path / "noise.npy", "--removed", "--json").stdout)
    assert printed["across"] == "YX"
    np.testing.assert_allclose(np.load(tmp_path / "noise.npy"), counts - vm.denoise(counts), atol=1e-3)
    assert vm.denoise(counts, strength=0.4, removed=True).std() < 0.8 * np.load(tmp_path / "noise.npy").std()


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((7, 40)), {}, "at least 8x8"),
        (np.zeros((9, 9), complex), {}, "real images"),
        (np.zeros((9, 9)), {"offset": 100}, "with gain"),
        (np.zeros((9, 9)), {"gain": (1, 2)}, "gain has 2 values"),
        (np.zeros((9, 9)), {"strength": 0}, "strength"),
    ],
)
def test_bad_input_is_named(image, options, cause):
    with pytest.raises(vm.ArgumentError, match=cause):
        vm.denoise(image, **options)


@pytest.mark.parametrize(("axes", "shape"), [("YX", (91, 70)), ("ZYX", (9, 41, 35)), ("TYX", (12, 41, 35))])
@pytest.mark.parametrize("value", [0, 9000, 60000])
def test_hot_and_dead_pixels_do_not_become_spots(device, axes, shape, value):
    counts = expose(1000 + 50 * np.broadcast_to(TISSUE[: shape[-2], : shape[-1]], shape))
    is_faulty = np.zeros(shape, bool)
    is_faulty[..., [0, 9, 20, 20, -1], [0, 30, 11, 12, 17]] = True
    faulty = vm.Image(np.where(is_faulty, np.uint16(value), counts), axes)
    noise = {"gain": 2.2, "offset": 100, "read_noise": 3, "device": device}
    result, sound = vm.denoise(faulty, **noise).data, vm.denoise(vm.Image(counts, axes), **noise).data
    deviation = 2.2 * 1050**0.5
    assert abs(result - sound)[~is_faulty].max() < deviation / 2
    # Each moves by the noise of a median, which in a corner is of three pixels and has 3/4 of their deviation.
    assert abs(result[is_faulty] - value).max() < 4 * 0.75 * deviation


def test_tiles_with_hot_pixels_equal_the_whole():
    counts = expose(5 * np.tile(TISSUE, (3, 1, 1))[:, :100])
    counts[np.random.default_rng(0).random(counts.shape) < 0.002] = 9000
    movie = vm.Image(np.tile(counts, (4, 1, 1)) + expose(np.ones((12, 100, 192)), 1), "TYX")
    assert np.array_equal(vm.denoise(movie, memory="10M").data, vm.denoise(movie).data)
