"""Colour samples are parted into planes for an operation, and joined after it."""

import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise


def unchanged(image, device):
    return vm.convolve(image, np.ones((1, 1)), color=True, device=device)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("samples", [2, 3, 4, 5])
@pytest.mark.parametrize("frames", [(7, 37), (3, 16, 22)])
def test_planes_hold_their_own_samples(device, dtype, samples, frames):
    image = noise((*frames, samples), dtype)
    shifted = vm.convolve(image, [[0, 0, 1]], color=True, device=device)
    assert np.array_equal(shifted, np.concatenate([image[..., 1:, :], image[..., -1:, :]], -2))


@pytest.mark.small
@pytest.mark.parametrize("shape", [(2, 4, 2, 3), (3, 5, 3)])
def test_small_pictures(device, shape):
    image = noise(shape, np.uint8)
    assert np.array_equal(unchanged(image, device), image)


def test_views_of_any_order(device):
    planes = noise((3, 3, 301, 403), np.uint16)
    for view in (planes, planes[::-2], planes[:, ::-1], planes[:, :, 1:]):
        pixels = np.moveaxis(view, 1, -1)
        assert np.array_equal(unchanged(pixels, device), pixels)
