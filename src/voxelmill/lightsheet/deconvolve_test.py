import numpy as np
import pytest
from scipy import ndimage, signal

import voxelmill as vm
from support.machine import command
from support.samples import assert_close, noise


def bead(shape, widths, offset=0.0, lean=0.0):
    axes = [index - length // 2 - offset for index, length in zip(np.indices(shape), shape, strict=True)]
    axes[0] = axes[0] - lean * axes[1]
    return np.exp(-0.5 * sum((axis / width) ** 2 for axis, width in zip(axes, widths, strict=True)))


def beads(shape, psf, seed=0):
    rng, truth = np.random.default_rng(seed), np.full(shape, 10.0)
    truth[tuple(rng.integers(0, shape, (np.prod(shape) // 500 + 1, len(shape))).T)] = 3000
    return rng.poisson(ndimage.convolve(truth, psf / psf.sum())).astype(np.uint16)


def reference(data, psf, iterations):
    psf = np.pad(psf / psf.sum(), [(0, 1 - length % 2) for length in psf.shape])
    margins = [(length // 2,) * 2 for length in psf.shape]
    estimate = np.ones(data.shape)
    for _ in range(iterations):
        ratio = data / signal.convolve(np.pad(estimate, margins, "symmetric"), psf, "valid")
        estimate *= signal.correlate(np.pad(ratio, margins, "symmetric"), psf, "valid")
    return estimate


@pytest.mark.parametrize(
    ("shape", "psf_shape", "iterations"),
    [
        pytest.param((3, 4, 7), (2, 3, 3), 2, marks=pytest.mark.small),
        ((21, 37, 45), (7, 9, 5), 8),
        ((9, 10, 11), (9, 10, 11), 3),
        ((70, 131), (6, 8), 20),
        ((1, 40), (1, 5), 1),
        ((40, 1), (5, 1), 3),
        ((4200, 6), (5, 3), 3),
    ],
)
def test_against_plain_convolutions(device, shape, psf_shape, iterations):
    psf = noise(psf_shape, seed=1) ** 4
    data = beads(shape, psf)
    result = vm.deconvolve(data, 37 * psf, iterations=iterations, background=0, device=device)
    assert_close(result, reference(data, psf.astype(float), iterations), np.float32, 2e-5)


def test_rows_too_long_for_a_gpus_shared_memory(device):
    psf = bead((3, 9), (1, 1.3))
    data = beads((4, 40000), psf)
    assert_close(
        vm.deconvolve(data, psf, iterations=3, background=0, device=device), reference(data, psf, 3), np.float32, 1e-4
    )


@pytest.mark.parametrize("psf_shape", [(5, 5), (3, 5, 5)])
def test_every_frame_or_volume_is_done_apart(device, psf_shape):
    psf, image = noise(psf_shape), vm.Image(1 + noise((2, 6, 2, 19, 22)), "TZCYX", {"X": 0.1})
    result = vm.deconvolve(image, psf, iterations=3, background=0, device=device)
    assert (result.axes, result.voxel_size_um) == (image.axes, image.voxel_size_um)
    for t, c in np.ndindex(2, 2):
        exact = reference(image.data[t, :, c].astype(float), psf.reshape(-1, 5, 5).astype(float), 3)
        assert_close(result.data[t, :, c], exact, np.float32, 1e-5)


def test_edges_do_not_ring(device):
    psf = bead((15, 15), (2, 2))
    step = np.repeat([100, 1000], 60).astype(np.float32) * np.ones((33, 1), np.float32)
    result = vm.deconvolve(ndimage.convolve(step, psf / psf.sum()), psf, iterations=30, device=device)
    np.testing.assert_allclose(result[:, np.r_[:10, -10:0]], step[:, np.r_[:10, -10:0]], rtol=1e-3)


def test_tiles_agree_with_the_whole(device):
    psf = bead((7, 9, 9), (1.2, 1, 1), lean=0.5)
    data = beads((50, 110, 120), psf)
    whole = vm.deconvolve(data, psf, iterations=10, device=device)
    tiled = vm.deconvolve(data, psf, iterations=10, device=device, memory="6M")
    assert 0 < np.abs(tiled - whole).max() < 1e-3 * whole.max()


def test_dark_negative_and_missing_values_do_no_harm(device):
    psf = bead((11, 11), (1, 1))
    data = (6e4 * bead((64, 64), (1.5, 1.5))).astype(np.float32)
    clean = vm.deconvolve(data, psf, iterations=50, device=device)
    assert clean.sum() == pytest.approx(data.sum(), rel=1e-4)
    data[3, 3], data[50, 9], data[9, 50] = np.nan, np.inf, -500
    result, measured = vm.deconvolve(data, psf, iterations=50, device=device), np.isfinite(data)
    assert_close(result[measured], clean[measured].astype(float), np.float32, 1e-4)
    np.testing.assert_array_equal(result[~measured], data[~measured])
    assert not vm.deconvolve(np.zeros((20, 20)), psf, device=device).any()


def blurred(values, psf, flip=False):
    return (ndimage.correlate if flip else ndimage.convolve)(values, psf / psf.sum(), mode="reflect")


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("shape", [pytest.param((4, 5, 9), marks=pytest.mark.small), (11, 23, 37)])
def test_missing_voxels_background_and_acceleration_against_plain_convolutions(device, shape, accelerate):
    psf = 0.5 + noise((3, 3, 5)).astype(float)
    data = 100 + beads(shape, psf).astype(np.float32)
    data[noise(shape, seed=2) < 0.3] = np.nan
    mask, light = np.isfinite(data), np.nan_to_num(data - 100.0).astype(float)
    seen = blurred(1.0 * mask, psf, flip=True)
    estimate = previous = blurred(light, psf, flip=True) / seen
    for step in range(1, 4):
        new = estimate * blurred(light / blurred(estimate, psf), psf, flip=True) / seen
        estimate = new * (1 + accelerate * step / (step + 1) * ((new / previous).clip(0.1, 2) - 1))
        previous = new
    result = vm.deconvolve(data, psf, iterations=4, background=100, accelerate=accelerate, device=device)
    assert_close(result[mask], previous[mask] + 100, np.float32, 1e-4)


def test_acceleration_takes_a_third_of_the_iterations():
    psf = bead((13, 13), (2, 2))
    data = beads((60, 60), psf)
    assert (
        vm.deconvolve(data, psf, iterations=10, accelerate=True).max() > vm.deconvolve(data, psf, iterations=30).max()
    )
    long = vm.deconvolve(data, psf, iterations=300, accelerate=True)
    assert long.sum() == pytest.approx(data.sum(), rel=0.01)


@pytest.mark.parametrize("options", [{}, {"skew": "x"}, {"rotate": False}, {"fill": np.nan}])
def test_a_deskewed_scan_gets_no_rim(device, options):
    raw, scan = np.full((24, 30, 30), 100, np.float32), {"angle_deg": 30, "pixel_size_um": 0.15, "step_um": 0.3}
    volume = vm.deskew(raw, **scan, **options)
    result = vm.deconvolve(volume, bead((7, 7, 7), (1.5, 1.2, 1.2)), background=0, device=device)
    np.testing.assert_allclose(result, volume, atol=3)


def test_counts_of_zero_are_measurements():
    counts, psf = np.random.default_rng(0).poisson(0.05, (60, 40)), bead((9, 9), (1.2, 1.2))
    counts[:3] = 0
    assert vm.deconvolve(counts, psf).sum() == pytest.approx(counts.sum(), rel=1e-3)


def test_an_offset_is_found_only_under_a_dark_background():
    psf, rng = bead((9, 9), (1.5, 1.5)), np.random.default_rng(0)
    spot = 500 * bead((64, 64), (1.5, 1.5)) + rng.normal(0, 1, (64, 64))
    dense = 1000 + 5000 * ndimage.gaussian_filter(rng.normal(size=(64, 64)), 4)
    result = vm.deconvolve(vm.Image(np.array([spot + 100, spot + 400, dense]), "CYX"), psf)
    assert result.report["background"] == pytest.approx([98, 398, 0], abs=1.5)
    assert result.data[0].max() - 100 > 0.9 * vm.deconvolve(spot, psf).max()
    given = vm.deconvolve(
        vm.Image(np.array([spot + 100, spot + 400]), "CYX"), psf, background=result.report["background"][:2]
    )
    np.testing.assert_allclose(given.data, result.data[:2], rtol=1e-5)


def test_each_channel_has_its_psf():
    psfs, data = np.array([bead((9, 9), (1, 1)), bead((9, 9), (2, 1))]), 1 + noise((2, 20, 21))
    result = vm.deconvolve(vm.Image(data, "CYX"), vm.Image(psfs, "CYX"), iterations=3, background=0).data
    for channel in range(2):
        assert_close(result[channel], reference(data[channel].astype(float), psfs[channel], 3), np.float32, 1e-5)
    with pytest.raises(vm.ArgumentError, match="psf has 2 channels"):
        vm.deconvolve(data[0], vm.Image(psfs, "CYX"))


@pytest.mark.parametrize("kind", ["hot pixel", "second bead", "tight crop", "empty margins", "one voxel"])
def test_preparing_a_psf_file_does_no_harm(tmp_path, kind):
    widths, rng = (2, 1.5, 1.5), np.random.default_rng(0)
    psf = bead({"tight crop": (7, 5, 5), "empty margins": (61, 13, 13)}.get(kind, (17, 31, 31)), widths)
    psf = 1.0 * (psf == 1) if kind == "one voxel" else psf
    stored = rng.poisson(100 + 5000 * psf) if kind == "hot pixel" else psf.copy()
    if kind == "hot pixel":
        stored[:, 3, 25] = 9000
    if kind == "second bead":
        psf = stored = psf + 0.7 * np.roll(psf, 9, 2)
    np.save(tmp_path / "psf.npy", stored)
    data = 1000 * bead((20, 32, 32), widths)
    assert_close(vm.deconvolve(data, tmp_path / "psf.npy"), reference(data + 1e-9, psf, 10), np.float32, 0.04)


def test_a_psf_file_is_cleaned_and_centred(tmp_path):
    psf = bead((15, 15, 15), (1.6, 1.3, 1.3))
    data = beads((30, 40, 40), psf)
    recorded = np.random.default_rng(0).poisson(100 + 2e4 * bead((21, 20, 21), (1.6, 1.3, 1.3), offset=2.4))
    np.save(tmp_path / "psf.npy", recorded.astype(np.uint16))
    np.save(tmp_path / "data.npy", data)
    ideal, from_file = vm.deconvolve(data, psf), vm.deconvolve(data, tmp_path / "psf.npy")
    assert_close(from_file, ideal.astype(float), np.float32, 0.03)
    assert np.abs(vm.deconvolve(data, recorded) - ideal).max() > 0.3 * ideal.max()
    command("deconvolve", tmp_path / "data.npy", tmp_path / "out.npy", "--psf", tmp_path / "psf.npy")
    assert np.array_equal(np.load(tmp_path / "out.npy"), from_file)


@pytest.mark.parametrize("finer", [0.75, 3])
def test_a_psf_is_resampled_to_the_images_voxel(finer):
    psf = bead((17, 11, 11), (2, 1.3, 1.3))
    image = vm.Image(beads((30, 40, 40), psf), "ZYX", {"Z": 0.3, "Y": 0.1, "X": 0.1})
    own = vm.Image(bead((int(18 * finer), 11, 11), (2 * finer, 1.3, 1.3)), "ZYX", {"Z": 0.3 / finer, "X": 0.1})
    ideal = vm.deconvolve(image, psf).data.astype(float)
    assert_close(vm.deconvolve(image, own, psf_resample=True).data, ideal, np.float32, 0.03)
    with pytest.warns(vm.VoxelmillWarning, match="psf_resample"):
        vm.deconvolve(image, vm.Image(psf, "ZYX", own.voxel_size_um), iterations=1)


@pytest.mark.parametrize(
    ("psf", "cause"),
    [
        (np.zeros((0, 3, 3)), "psf is empty"),
        (np.zeros((3, 3, 3)), "psf is empty"),
        (np.ones((3, 21, 3)), "psf is 3x21x3.*further than the image"),
        (np.full((3, 3), np.nan), "psf holds NaN"),
        (np.ones(3), "psf has shape"),
        (np.ones((2, 2, 2, 2)), "psf has shape"),
        (None, "psf"),
    ],
)
def test_a_bad_psf_is_named(psf, cause):
    with pytest.raises(vm.ArgumentError, match=cause):
        vm.deconvolve(noise((8, 9, 10)), psf)


def test_other_bad_input_is_named():
    with pytest.raises(vm.ArgumentError, match="needs a volume"):
        vm.deconvolve(noise((9, 10)), np.ones((3, 3, 3)))
    with pytest.raises(vm.ArgumentError, match="iterations"):
        vm.deconvolve(noise((9, 10)), np.ones((3, 3)), iterations=0)
