import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import noise
from support.tomography import DISC, HEAD, assert_near, picture, psnr, scan, small_cases

FAR = {"source_axis": 160, "axis_detector": 80}
TURN, HALF = np.arange(240) * 1.5, np.arange(120) * 1.5
WINDOWS = {"ramp": np.ones_like, "shepp-logan": np.sinc, "cosine": lambda f: np.cos(np.pi * f)}
WINDOWS["hann"] = lambda f: np.cos(np.pi * f) ** 2


def reference(sinogram, beam, shape, pixel_size, window="ramp"):
    """The textbook's FDK, on a detector moved to the axis, for even steps over a full turn. Wide pixels average."""
    source = getattr(beam, "source_axis", 1e12)
    step = beam.bin_size * source / (source + getattr(beam, "axis_detector", 0))
    cone, (_, rows, bins) = isinstance(beam, vm.ConeBeam), sinogram.shape
    v, u = (np.indices((rows, bins)) - np.reshape([rows - 1, bins - 1], (2, 1, 1)) / 2) * step
    weighted = sinogram * source / np.sqrt(source**2 + u**2 + cone * v**2)
    frequencies = np.fft.rfftfreq(8192)
    response = frequencies * WINDOWS[window](frequencies) / step
    if pixel_size > 1.5 * step:
        near, half = np.arange(-9, 10), pixel_size / step / 2
        covered = (np.minimum(near + 0.5, half) - np.maximum(near - 0.5, -half)).clip(0)
        response *= np.cos(2 * np.pi * frequencies[:, None] * near) @ covered / covered.sum()
    filtered = np.fft.irfft(np.fft.rfft(np.pad(weighted, ((0, 0), (0, 0), (200, 0))), 8192) * response)
    z, y, x = (np.indices(shape) - (np.reshape(shape, (3, 1, 1, 1)) - 1) / 2) * pixel_size
    volume = np.zeros(shape)
    for angle, view in zip(np.radians(beam.angles_deg), filtered, strict=True):
        zoom = source / (source - x * np.sin(angle) - y * np.cos(angle))
        row = z * zoom / step + (rows - 1) / 2 if cone else np.indices(shape)[0]
        at = (x * np.cos(angle) - y * np.sin(angle)) * zoom / step + (bins - 1) / 2 + 200
        volume += zoom**2 * ndimage.map_coordinates(view, [row, at], order=1, mode="grid-constant")
    return volume * np.pi / len(sinogram)


def check_against_reference(device, beam, shape, pixel_size, window="ramp"):
    sinogram = noise((len(beam.angles_deg), getattr(beam, "rows", shape[0]), beam.bins)) - 0.5
    volume = vm.fbp(sinogram, beam, size=shape, pixel_size=pixel_size, filter=window, pad=0, device=device)
    assert_near(volume, reference(sinogram, beam, shape, pixel_size, window), 5e-5)


@pytest.mark.parametrize(
    ("beam", "shape", "pixel_size"),
    [
        (vm.ParallelBeam(np.arange(150) * 2.4, 77), (1, 70, 131), 1),
        (vm.ParallelBeam(np.arange(31) * 360 / 31, 50, 0.3), (5, 33, 65), 0.2),
        (vm.ParallelBeam(-TURN[::10], 90), (2, 21, 35), 2.5),
        (vm.FanBeam(TURN[::10], 101, **FAR), (6, 45, 67), 0.9),
        (vm.ConeBeam(TURN[::15], 70, 41, **FAR), (53, 19, 22), 1),
        (vm.ConeBeam(np.arange(260) * 360 / 260, 50, 61, **FAR), (18, 17, 18), 1.7),
    ],
)
def test_against_the_textbook(device, beam, shape, pixel_size):
    check_against_reference(device, beam, shape, pixel_size)


@pytest.mark.small
@pytest.mark.parametrize(
    ("beam", "shape"),
    [
        (vm.ParallelBeam(np.arange(5) * 72 + 10, 7), (3, 5, 6)),
        (vm.FanBeam(np.arange(5) * 72, 7, **FAR), (3, 5, 6)),
        (vm.ConeBeam(np.arange(4) * 90, 25, 5, 160, 0), (17, 3, 4)),
    ],
)
def test_small_scans(device, beam, shape):
    check_against_reference(device, beam, shape, 1)


@pytest.mark.parametrize("window", WINDOWS)
def test_each_filter(window):
    check_against_reference("cpu", vm.ParallelBeam(TURN[::10], 40), (1, 30, 30), 1, window)


RANDOM = np.random.default_rng(2)
SCANS = {
    "repeated last view": vm.ParallelBeam(np.linspace(0, 180, 121), 100),
    "uneven and shuffled": vm.ParallelBeam(RANDOM.permutation([*np.arange(0, 70, 0.25), *np.arange(70, 180, 2)]), 100),
    "backwards and unwrapped": vm.ParallelBeam(700 - np.arange(400) * 1.25, 100, center=47.3),
    "three quarters": vm.ParallelBeam(TURN[:180], 100),
    "golden": vm.ParallelBeam(np.arange(200) * 111.246, 100),
    "offset": vm.ParallelBeam(TURN, 64, center=14.4),
    "fan": vm.FanBeam(np.linspace(0, 360, 241), 150, center=73.2, **FAR),
    "tilted fan": vm.FanBeam(TURN, 160, tilt_deg=10, **FAR),
    "offset fan": vm.FanBeam(TURN, 100, center=78.7, **FAR),
    "short fan": vm.FanBeam(300 + TURN[:144], 150, **FAR),
    "short fan backwards": vm.FanBeam(-TURN[:190], 150, tilt_deg=-3, **FAR),
}


@pytest.mark.parametrize("name", SCANS)
def test_every_kind_of_scan_gives_the_sample(name):
    beam = SCANS[name]
    disc, inside = (
        vm.fbp(scan(DISC, 45, beam), beam, size=96),
        ndimage.binary_erosion(picture(DISC, 45, 96) == 1, iterations=3),
    )
    assert np.abs(disc[inside] - 1).max() < 0.02
    assert abs(disc[inside].mean() - 1) < 0.002
    plain, truth = vm.ParallelBeam(HALF, 100), picture(HEAD, 45, 96)
    assert (
        psnr(vm.fbp(scan(HEAD, 45, beam), beam, size=96), truth)
        > psnr(vm.fbp(scan(HEAD, 45, plain), plain, size=96), truth) - 1
    )


@pytest.mark.parametrize("angles", [TURN[::2], TURN[:150]])
def test_a_ball_in_a_cone(device, angles):
    beam = vm.ConeBeam(angles, 40, 50, bin_size=0.3, center_row=21.5, source_axis=40, axis_detector=20)
    volume = vm.fbp(scan(DISC, 4, beam), beam, size=32, pixel_size=0.25, device=device)
    z, y, x = (np.indices(volume.shape) - 15.5) / 4
    assert np.abs(volume[np.sqrt((x - 0.8) ** 2 + (y - 0.4) ** 2 + z**2) < 1.9] - 1).max() < 0.03


def test_padding_flattens_a_sample_wider_than_the_detector():
    beam, middle = vm.ParallelBeam(HALF, 64), np.hypot(*(np.indices((64, 64)) - 31.5)) < 30
    sinogram = scan([(1, 1, 1, 0, 0, 0)], 45, beam)
    assert np.ptp(vm.fbp(sinogram, beam)[middle]) < 0.2 * np.ptp(vm.fbp(sinogram, beam, pad=0)[middle])


@pytest.mark.small
def test_the_mask_is_the_field_of_view(device):
    distance = np.hypot(*(np.indices((12, 12)) - 5.5))
    for angles, radius in ((HALF[::20], 3.5), (TURN[::40], 5.5)):
        image = vm.backproject(np.ones((6, 9)), vm.ParallelBeam(angles, 9, center=3), size=12, mask=True, device=device)
        assert np.array_equal(image != 0, distance <= radius)


@pytest.mark.small
@pytest.mark.parametrize("name", ["parallel", "fan", "cone"])
def test_the_backward_pass_is_the_transpose(device, name):
    beam, shape, pixel_size, _ = small_cases(2)[name]
    gradient = noise(shape) - 0.5
    back = vm.fbp_backward(gradient, beam, pixel_size=pixel_size, filter="hann", device=device)
    for seed in range(4):
        sinogram = noise(back.shape, seed=seed)
        image = vm.fbp(sinogram, beam, size=shape, pixel_size=pixel_size, filter="hann", device="cpu")
        assert np.vdot(back, sinogram) == pytest.approx(
            np.vdot(gradient, image), abs=1e-5 * float(np.linalg.norm(image))
        )


@pytest.mark.parametrize(
    ("method", "beam"),
    [
        (vm.fbp, vm.ParallelBeam(HALF[::4], 40)),
        (vm.gridrec, vm.ParallelBeam(HALF[::4], 40)),
        (vm.fbp, vm.ConeBeam(TURN[::8], 63, 40, **FAR)),
    ],
)
def test_slabs_equal_the_whole(device, method, beam):
    sinogram = noise((30, 63, 40))
    whole = method(sinogram, beam, size=30, mask=True, device=device)
    assert np.array_equal(method(sinogram, beam, size=30, mask=True, device=device, memory="500K"), whole)


@pytest.mark.parametrize("name", ["uneven and shuffled", "backwards and unwrapped", "offset"])
def test_gridrec_is_within_a_decibel_of_fbp(device, name):
    beam, truth = SCANS[name], picture(HEAD, 45, 96)
    sinogram = scan(HEAD, 45, beam)
    assert (
        psnr(vm.gridrec(sinogram, beam, size=96, device=device), truth)
        > psnr(vm.fbp(sinogram, beam, size=96), truth) - 1
    )


def check_gridrec_on_smooth_data(device, views, bins, shape, pixel_size):
    beam = vm.ParallelBeam(np.arange(views) * 360 / views, bins)
    sinogram = ndimage.gaussian_filter1d(noise((views, shape[0], bins)) * np.hanning(bins), 2, mode="constant")
    volume = vm.gridrec(sinogram, beam, size=shape, pixel_size=pixel_size, filter="hann", pad=0, device=device)
    assert_near(volume, reference(sinogram, beam, shape, pixel_size, "hann"), 0.015)


@pytest.mark.parametrize(("shape", "pixel_size"), [((5, 51, 64), 1), ((1, 70, 33), 0.6), ((2, 31, 31), 1.7)])
def test_gridrec_at_awkward_sizes(device, shape, pixel_size):
    check_gridrec_on_smooth_data(device, 45, 61, shape, pixel_size)


@pytest.mark.small
def test_a_small_gridrec(device):
    check_gridrec_on_smooth_data(device, 5, 25, (1, 6, 7), 1)


def test_bad_input_is_named():
    with pytest.raises(vm.ArgumentError, match="shepp-logan"):
        vm.fbp(noise((120, 8)), vm.ParallelBeam(HALF, 8), filter="ram-lak")
    with pytest.raises(vm.ArgumentError, match="parallel"):
        vm.gridrec(noise((120, 8)), vm.FanBeam(HALF, 8, **FAR))
