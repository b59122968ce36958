import numpy as np
import pytest

import voxelmill as vm
from support.samples import NATIVE_TYPES, noise


@pytest.mark.parametrize("dtype", NATIVE_TYPES)
@pytest.mark.parametrize("shape", [pytest.param((1, 3), marks=pytest.mark.small), (3, 67, 131)])
def test_against_numpy(device, dtype, shape):
    image = noise(shape, dtype) - dtype(0.3)
    found, exact = vm.statistics(image, (0.1, 50, 99.9), device=device, memory="20K"), image.astype(float)
    assert found[:3] == (image.size, image.min(), image.max())
    assert found.mean == pytest.approx(exact.mean(), rel=1e-6)
    assert found.percentiles == pytest.approx(np.percentile(exact, (0.1, 50, 99.9)), rel=1e-12)


def test_what_is_not_finite_is_left_out(device):
    assert vm.statistics(np.float32([1, np.nan, -np.inf, 4]), 50, device=device) == (2, 1, 4, 2.5, [2.5])
    assert np.isnan(vm.statistics(np.zeros((0, 3)), device=device).mean)
