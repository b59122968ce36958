import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import noise
from support.tomography import HEAD, assert_near, picture, psnr, scan


@pytest.mark.small
def test_flats_are_averaged_and_interpolated(device):
    flats, darks = 900 + 100 * noise((4, 3, 11), seed=1), 50 * noise((2, 3, 11), seed=2)
    counts = (100 + 500 * noise((6, 3, 11))).astype(np.uint16)
    blend = np.clip((np.arange(6) - 0.5) / 4, 0, 1)[:, None, None]
    flat = flats[:3].mean(0) * (1 - blend) + flats[3] * blend
    exact = -np.log((counts - darks.mean(0)) / (flat - darks.mean(0)))
    assert_near(
        vm.attenuation(counts, flats, dark=darks, flat_at=[0.5, 0.5, 0.5, 4.5], outliers=0, device=device), exact
    )


def test_pixels_without_a_measurement_are_filled_in(device):
    counts, flat = np.full((5, 600), 350, np.float32), np.full(600, 1100.0)
    counts[0, 0], counts[1, 7], counts[2, 9:11], counts[3, 599], counts[4, 100:140] = 0, np.nan, np.inf, 100, 0
    flat[[20, 21, 40]] = 100, 90, np.nan
    result = vm.attenuation(counts, flat, dark=np.full(600, 100), device=device)
    assert result[4, 108:132] == pytest.approx(-np.log(0.5 / 1000))
    result[4, 108:132] = np.log(4)
    assert_near(result, np.full((5, 600), np.log(4)))


def test_an_outlier_goes_and_a_bright_line_stays(device):
    clean = np.full((9, 2, 30), 0.4, np.float32)
    clean[np.arange(9), :, np.arange(9) + 3] = 0.9
    counts = clean.copy()
    counts[4, 1, 20:22], counts[0, 0, 29], counts[8, 0, 0] = 3, 0.7, 0.7
    assert_near(vm.attenuation(counts, np.ones((2, 30)), log=False, device=device), clean)


def test_bad_flats_are_named():
    counts = noise((4, 3, 5))
    with pytest.raises(vm.ArgumentError, match="flat has shape 5x3; it must be a number, one frame of 3x5"):
        vm.attenuation(counts, np.ones((5, 3)))
    with pytest.raises(vm.ArgumentError, match="no brighter than the dark"):
        vm.attenuation(counts, np.ones((3, 5)), dark=np.ones((3, 5)))
    with pytest.warns(vm.VoxelmillWarning, match="33% of its pixels"):
        assert np.isfinite(vm.attenuation(counts, np.ones((3, 5)) * [[0], [1], [1]])).all()


def reference_stripes(sinogram, radius):
    views, bins = sinogram.shape
    quantiles = np.sort(sinogram.astype(float), 0)[(2 * np.arange(32) + 1) * views // 64]
    result = np.empty((views, bins))
    for b in range(bins):
        reach = min(radius, b, bins - 1 - b)
        excess = quantiles[:, b] - np.median(quantiles[:, b - reach : b + reach + 1], 1)
        usual = np.sort(excess)[16]
        leeway = 2 * np.sort(np.abs(excess - usual))[16]
        result[:, b] = sinogram[:, b] - np.interp(
            sinogram[:, b], quantiles[:, b], excess.clip(usual - leeway, usual + leeway)
        )
    return result


def check_stripes(device, shape, radius):
    stack = noise(shape) - 0.5 + noise(shape[1:], seed=1)
    exact = np.stack([reference_stripes(stack[:, row], radius) for row in range(shape[1])], 1)
    assert_near(vm.remove_stripes(stack, radius=radius, dead=False, widest=0, keep_rings=False, device=device), exact)


@pytest.mark.parametrize(("shape", "radius"), [((33, 1, 1), 3), ((257, 2, 131), 5), ((64, 3, 70), 32)])
def test_stripes_against_numpy(device, shape, radius):
    check_stripes(device, shape, radius)


@pytest.mark.small
def test_a_small_sinogram_of_stripes(device):
    check_stripes(device, (35, 1, 5), 2)


@pytest.mark.small
def test_dead_columns_are_bridged(device):
    clean = np.add.outer(np.sin(np.arange(11)), np.arange(40) / 50) + 1e-3 * noise((11, 40))
    sinogram = clean.copy()
    sinogram[:, 10:12], sinogram[:, 25], sinogram[:, 39] = 0.3, 4 * clean[:, 25], noise(11)
    assert_near(vm.remove_stripes(sinogram, radius=0, device=device), clean, 0.012)


def test_a_column_that_fails_for_part_of_the_scan_is_bridged():
    sinogram = np.random.default_rng(0).normal(1, 0.01, (400, 60)).astype(np.float32)
    sinogram[100:160, 31] += 0.08
    assert np.flatnonzero((vm.remove_stripes(sinogram, radius=0) != sinogram).any(0)).tolist() == [31]


def test_rings_go_and_a_clean_scan_is_spared():
    beam, truth, rng = vm.ParallelBeam(np.arange(5000) * 0.036, 150), picture(HEAD, 70, 150), np.random.default_rng(0)
    clean = scan(HEAD, 70, beam) + rng.normal(0, 0.2, (5000, 150))
    striped = clean + rng.normal(0, 2, 150) * (rng.random(150) < 0.15)
    striped[:, 60] = 9
    quality = [
        psnr(vm.fbp(s, beam), truth) for s in (clean, vm.remove_stripes(clean), striped, vm.remove_stripes(striped))
    ]
    assert quality[1] > quality[0] - 1
    assert quality[3] > max(quality[0] - 2.5, quality[2] + 12)


def check_paganin(device, shape, distance_mm):
    """Propagates a known thickness by the transport of intensity, which the retrieval must undo."""
    y, x = np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2
    exact = 0.2 + 0.8 * np.exp(-(x**2 + y**2) / 8)
    term = np.pi * 1.23984e-3 / 20 * 1e3 * distance_mm * 300 / 2**2
    blur = 1 + term * np.add.outer(np.fft.fftfreq(shape[0]) ** 2, np.fft.fftfreq(shape[1]) ** 2)
    frame = np.fft.ifft2(np.fft.fft2(np.exp(-exact)) * blur).real
    image = vm.Image(frame[None], "IYX", {"X": 2})
    assert_near(vm.paganin(image, 300, 20, distance_mm, device=device).data[0], exact, 1e-3)


def test_paganin_undoes_propagation(device):
    check_paganin(device, (37, 50), 30)
    check_paganin(device, (198, 31), 5)


@pytest.mark.small
def test_paganin_on_one_row(device):
    check_paganin(device, (1, 21), 1)


def test_paganin_does_not_wrap_around():
    step = np.where(np.arange(200) < 100, 0.2, 1.0) * np.ones((9, 1))
    result = vm.paganin(step, 300, 20, 30, pixel_size_um=2)
    assert result[:, [0, -1]] == pytest.approx(-np.log(step[:, [0, -1]]), abs=1e-3)
    with pytest.raises(vm.ArgumentError, match="pixel_size_um is missing"):
        vm.paganin(step, 300, 20, 30)


def test_tiles_equal_the_whole(device):
    frames, phase = (
        noise((2, 500, 30)) + 0.1,
        {"delta_beta": 100, "energy_kev": 20, "distance_mm": 5, "pixel_size_um": 2},
    )
    assert np.array_equal(
        vm.paganin(frames, **phase, device=device, memory="100K"), vm.paganin(frames, **phase, device=device)
    )
    counts = ndimage.uniform_filter(noise((40, 30, 50)), 2) + (noise((40, 30, 50), seed=1) > 0.99)
    for function, options in (
        (vm.attenuation, {"flat": noise((2, 30, 50)) + 1, "flat_at": [0, 39]}),
        (vm.remove_stripes, {}),
    ):
        assert np.array_equal(
            function(counts, **options, device=device, memory="100K"), function(counts, **options, device=device)
        )
