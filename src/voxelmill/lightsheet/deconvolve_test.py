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
    result = vm.deconvolve(data, 37 * psf, iterations=iterations, device=device)
    assert_close(result, reference(data, psf.astype(float), iterations), np.float32, 2e-5)


def test_rows_too_long_for_a_gpus_shared_memory(device):
    psf = bead((3, 9), (1, 1.3))
    data = beads((4, 40000), psf)
    assert_close(vm.deconvolve(data, psf, iterations=3, device=device), reference(data, psf, 3), np.float32, 1e-4)


@pytest.mark.parametrize("psf_shape", [(5, 5), (3, 5, 5)])
def test_every_frame_or_volume_is_done_apart(device, psf_shape):
    psf, image = noise(psf_shape), vm.Image(1 + noise((2, 6, 2, 19, 22)), "TZCYX", {"X": 0.1})
    result = vm.deconvolve(image, psf, iterations=3, device=device)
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
    assert_close(vm.deconvolve(data, psf, iterations=50, device=device), clean.astype(float), np.float32, 1e-4)
    assert not vm.deconvolve(np.zeros((20, 20)), psf, device=device).any()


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
        (np.ones((3, 11, 3)), "psf is 3x11x3.*larger"),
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
