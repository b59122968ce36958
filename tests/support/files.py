"""Checks that the tests of file formats share."""

import numpy as np
import pytest


def assert_image(image, data, axes, voxel_size_um=None):
    np.testing.assert_array_equal(image.data, data, strict=True)
    assert image.axes == axes
    assert image.voxel_size_um == pytest.approx(voxel_size_um or {}, rel=1e-6)


def cut(path, share):
    """Truncate a file, as an interrupted copy does."""
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
