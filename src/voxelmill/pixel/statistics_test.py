import numpy as np
import pytest

import voxelmill as vm
from support.samples import NATIVE_TYPES, noise


@pytest.mark.parametrize("dtype", NATIVE_TYPES)
@pytest.mark.parametrize("shape", [pytest.param((1, 3), marks=pytest.mark.small), (3, 67, 131)])
def test_against_numpy(device, dtype, shape):
    image = noise(shape, dtype) - dtype(0.3)
    found, exact = vm.statistics(image, percentiles=(0.1, 50, 99.9), device=device, memory="20K"), image.astype(float)
    assert found[:3] == (image.size, image.min(), image.max())
    assert found.mean == pytest.approx(exact.mean(), rel=1e-6)
    assert found.percentiles == pytest.approx(np.percentile(exact, (0.1, 50, 99.9)), rel=1e-12)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_runs_clusters_and_outliers_in_a_large_image(device, dtype):
    image = np.random.default_rng(1).normal(3, 200, (1100, 1031)).astype(dtype)
    image[:200], image[500:600] = 0, noise((100, 1031), dtype) ** 9
    percentiles = (0.01, 30, 50, 55, 99.99)
    found, exact = vm.statistics(image, percentiles=percentiles, device=device), image.astype(float)
    assert found[:3] == (image.size, image.min(), image.max())
    assert found.mean == pytest.approx(exact.mean(), rel=1e-6)
    assert found.percentiles == pytest.approx(np.percentile(exact, percentiles), rel=1e-12)
    assert vm.statistics(image, percentiles=percentiles, device=device, threads=1) == found


@pytest.mark.parametrize("memory", [None, "1M"])
def test_an_array_on_a_device(kernel_device, memory):
    image = noise((700, 901), np.int32) // 1024
    found = vm.statistics(vm.DeviceArray(image, kernel_device), percentiles=(1, 99), memory=memory)
    assert found[:3] == (image.size, image.min(), image.max())
    assert found.percentiles == pytest.approx(np.percentile(image, (1, 99)), rel=1e-12)


def test_what_is_not_finite_is_left_out(device):
    assert vm.statistics(np.float32([1, np.nan, -np.inf, 4]), percentiles=50, device=device) == (2, 1, 4, 2.5, [2.5])
    assert np.isnan(vm.statistics(np.zeros((0, 3)), device=device).mean)
