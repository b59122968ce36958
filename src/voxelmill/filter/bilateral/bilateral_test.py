import numpy as np
import pytest

import voxelmill as vm
from support.samples import NATIVE_TYPES, assert_close, noise


def reference(image, radius, sigma_space, sigma_range):
    """`image` has its colour samples last, and every other axis is spatial."""
    image = image.astype(float)
    spatial = image.shape[:-1]
    padded = np.pad(image, [(radius, radius)] * len(spatial) + [(0, 0)], mode="edge")
    total, weights = np.zeros_like(image), np.zeros((*spatial, 1))
    for corner in np.ndindex((2 * radius + 1,) * len(spatial)):
        other = padded[tuple(slice(c, c + n) for c, n in zip(corner, spatial, strict=True))]
        squared = ((other - image) ** 2).sum(-1, keepdims=True)
        weight = np.exp(-sum((c - radius) ** 2 for c in corner) / (2 * sigma_space**2) - squared / (2 * sigma_range**2))
        total += weight * other
        weights += weight
    return total / weights


def check(image, radius, sigma_range, device, **options):
    sigma_space = max(1, radius / 2)
    result = vm.bilateral(
        image, radius=radius, sigma_space=sigma_space, sigma_range=sigma_range, device=device, **options
    )
    exact = reference(image if options.get("color") else image[..., None], radius, sigma_space, sigma_range)
    assert_close(result, exact.reshape(image.shape), image.dtype, 1e-5)


@pytest.mark.parametrize("dtype", NATIVE_TYPES)
def test_each_native_type(device, dtype):
    image = noise((35, 300), dtype)
    check(image, 2, float(image.max()) / 5, device)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (70, 1), (41, 531), (37, 264), (1301, 5)])
@pytest.mark.parametrize("radius", [1, 5, 12, 17])
def test_awkward_sizes(device, shape, radius):
    check(noise(shape), radius, 0.2, device)


@pytest.mark.parametrize("radius", [2, 4, 6, 7, 9])
def test_frames_keep_to_themselves(device, radius):
    stack = noise((5, 23, 150))
    stack[1], stack[3, 11, 149] = np.nan, np.nan
    exact = np.array([reference(frame[..., None], radius, 3, 0.2)[..., 0] for frame in stack])
    np.testing.assert_allclose(
        vm.bilateral(stack, radius=radius, sigma_space=3, sigma_range=0.2, device=device), exact, rtol=0, atol=1e-5
    )


@pytest.mark.parametrize("fill", [1e30, -9.97e36, np.finfo(np.float32).max])
@pytest.mark.parametrize(("radius", "samples"), [(2, 1), (13, 1), (2, 3)])
def test_a_huge_fill_value_leaves_its_neighbours_alone(device, fill, radius, samples):
    image = noise((9, 140, samples))
    image[4, 20], image[:3, 70:90], image[3, 80] = fill, fill, -fill
    result = vm.bilateral(
        image if samples > 1 else image[..., 0],
        radius=radius,
        sigma_space=2,
        sigma_range=0.2,
        color=samples > 1,
        device=device,
    )
    exact = reference(image, radius, 2, 0.2)
    np.testing.assert_allclose(result.reshape(image.shape), exact, rtol=1e-12, atol=1e-5)


@pytest.mark.parametrize("radius", [2, 13])
def test_infinity_spreads_as_nan_does(device, radius):
    stack = np.stack([noise((9, 140))] * 3)
    stack[:, 4, 20] = np.nan, np.inf, -np.inf
    result = vm.bilateral(stack, radius=radius, sigma_space=2, sigma_range=0.2, device=device)
    np.testing.assert_array_equal(result[1:], result[[0, 0]])


@pytest.mark.parametrize("radius", [4, 9])
@pytest.mark.parametrize("width", [17, 130, 3100])
def test_every_partner_counts_under_a_flat_window(device, radius, width):
    image = noise((radius + 3, width))
    exact = reference(image[..., None], radius, 1000, 0.5)[..., 0]
    assert_close(
        vm.bilateral(image, radius=radius, sigma_space=1000, sigma_range=0.5, device=device), exact, np.float32, 1e-5
    )


def test_the_largest_radius(device):
    check(noise((9, 20)), 64, 0.3, device)


@pytest.mark.small
@pytest.mark.parametrize(("shape", "radius"), [((3, 520), 1), ((3, 7), 5)])
def test_small_frames(device, shape, radius):
    check(noise(shape), radius, 0.2, device)


@pytest.mark.small
@pytest.mark.parametrize("samples", [2, 3, 4])
def test_colour_by_joint_distance(device, samples):
    check(noise((6, 19, samples), np.uint8), 2, 70, device, color=True)


def test_a_volume(device):
    check(noise((5, 9, 21), np.uint16), 2, 9000, device, volume=True)


def test_known_answer_and_exact_constants(device):
    lone = np.zeros((5, 5), np.float32)
    lone[2, 2] = 50
    assert vm.bilateral(lone, radius=1, sigma_space=1, sigma_range=50, device=device)[2, 2] == pytest.approx(
        14.8631, abs=1e-4
    )
    constant = np.full((9, 40), 0.3, np.float32)
    assert np.array_equal(vm.bilateral(constant, radius=5, device=device), constant)


@pytest.mark.parametrize("radius", [2, 15])
@pytest.mark.parametrize("narrow", ["sigma_range", "sigma_space"])
def test_a_narrow_falloff_changes_nothing(device, radius, narrow):
    image = noise((9, 40), np.uint16)
    assert np.array_equal(vm.bilateral(image, radius=radius, **{narrow: 1e-30}, device=device), image)


@pytest.mark.parametrize("scale", [1e-3, 1, 1000])
def test_defaults_remove_noise_and_keep_an_edge(device, scale):
    clean = np.zeros((2, 64, 80), np.float32)
    clean[..., 40:] = 20 * scale
    noisy = clean + np.random.default_rng(1).normal(0, scale, clean.shape).astype(np.float32)
    error = vm.bilateral(noisy, radius=5, device=device) - clean
    assert error.std() < 0.35 * scale
    assert np.abs(error[..., 39:41].mean(axis=(0, 1))).max() < 0.3 * scale


def test_the_default_range_grows_with_the_signal(device):
    clean = np.repeat([4, 40, 400, 4000], 40) * np.ones((60, 1))
    counts = np.random.default_rng(2).poisson(clean).astype(np.uint16)
    result = vm.bilateral(counts, radius=4, device=device)
    assert result.dtype == np.uint16
    errors = ((result - clean) / np.sqrt(clean)).reshape(60, 4, 40)[..., 4:-4]
    assert errors.std(axis=(0, 2)).max() < 0.45
    assert np.abs(errors.mean(axis=(0, 2))).max() < 0.1


@pytest.mark.small
def test_the_default_range_on_the_smallest_frames(device):
    image = noise((12, 13))
    assert vm.bilateral(image, radius=1, device=device).std() < 0.7 * image.std()
    assert np.array_equal(vm.bilateral(image[:7], radius=1, device=device), image[:7])


@pytest.mark.parametrize("corner", [(0, 1), (3, 2), (8, 7)])
def test_a_pixel_is_the_same_wherever_it_lies(device, corner):
    image, part = noise((60, 700)), np.s_[corner[0] :, corner[1] :]
    whole, cropped = (
        vm.bilateral(pixels, radius=5, sigma_space=2.5, sigma_range=0.2, device=device)
        for pixels in (image, image[part])
    )
    assert np.array_equal(whole[part][5:, 5:], cropped[5:, 5:])


def test_tiled_equals_whole(device):
    image = noise((2, 150, 600))
    assert np.array_equal(
        vm.bilateral(image, radius=5, device=device, memory="150K"), vm.bilateral(image, radius=5, device=device)
    )


@pytest.mark.parametrize("options", [{"radius": 65}, {"radius": 1.5}, {"sigma_space": 0}, {"sigma_range": np.inf}])
def test_a_bad_option_is_named(options):
    with pytest.raises(vm.ArgumentError, match=next(iter(options))):
        vm.bilateral(noise((4, 4)), **options)
