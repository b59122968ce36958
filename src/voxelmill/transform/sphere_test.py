import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import noise


def reference(samples, grid, to_grid):
    rings = np.vstack([np.full(grid[1], samples[0]), samples[1:-1].reshape(-1, grid[1]), np.full(grid[1], samples[-1])])
    torus = np.vstack([rings, np.roll(rings[-2:0:-1], grid[1] // 2, 1)])
    theta, phi = np.indices(to_grid)[:, 1:-1]
    where = [theta * (grid[0] - 1) / (to_grid[0] - 1), phi * grid[1] / to_grid[1]]
    return np.r_[samples[0], ndimage.map_coordinates(torus, where, order=3, mode="grid-wrap").ravel(), samples[-1]]


@pytest.mark.parametrize(("grid", "to_grid"), [((3, 2), (5, 3)), ((9, 14), (9, 14)), ((21, 40), (34, 57))])
@pytest.mark.parametrize("is_complex", [False, True])
def test_against_scipy_on_the_torus(device, grid, to_grid, is_complex):
    samples = noise((2, 2 * ((grid[0] - 2) * grid[1] + 2)))
    samples = samples.view(np.complex64) if is_complex else samples[:, ::2]
    result = vm.resample_sphere(samples, grid, to_grid, device=device)
    assert result.dtype == samples.dtype
    np.testing.assert_allclose(result, [reference(sphere, grid, to_grid) for sphere in samples], atol=1e-5)
