import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise


def reference(volume):
    padded = np.pad(volume.astype(float), (1, 0))
    change = np.diff(padded, axis=0)
    sides, between = change[:, :-1, 1:] + change[:, 1:, :-1], change[:, :-1, :-1]
    guess = padded[:-1, 1:, 1:] + np.trunc((2 * sides - between) / 3)
    guess[0] = 2 * sides[0] // 3 - between[0] // 3
    error = volume - guess.clip(0, np.iinfo(volume.dtype).max)
    return np.where(error >= 0, 2 * error, -2 * error - 1)


@pytest.mark.parametrize(("dtype", "wider"), [(np.uint8, np.uint16), (np.uint16, np.uint32)])
@pytest.mark.parametrize("shape", [(1, 1, 1), pytest.param((2, 3, 4), marks=pytest.mark.small), (7, 19, 33)])
def test_residuals_and_their_inverse(device, dtype, wider, shape):
    volume = noise(shape, dtype)
    residuals = vm.milc_residuals(volume, device=device, memory="4K")
    np.testing.assert_array_equal(residuals, reference(volume).astype(wider), strict=True)
    np.testing.assert_array_equal(vm.milc_restore(residuals, device=device), volume, strict=True)
