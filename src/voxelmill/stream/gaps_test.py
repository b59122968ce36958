import h5py
import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.samples import noise

LARGEST = 2**32 - 1


@pytest.fixture
def eiger(tmp_path):
    """A ramp with a gap between modules, and a hot pixel that only the mask names."""
    counts = np.broadcast_to(100 + 10 * np.arange(24, dtype=np.uint32), (2, 12, 24)).copy()
    mask = np.zeros((12, 24), np.uint32)
    counts[..., 10:12], counts[:, 6, 18], mask[6, 18], mask[0, 0] = LARGEST, 90000, 1 << 4, 1 << 31
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["entry/data/data_000001"] = counts
        file["entry/instrument/detector/detectorSpecific/pixel_mask"] = mask
    return tmp_path / "master.h5"


def test_the_mask_marks_pixels(eiger):
    image = vm.read(eiger)
    assert (image.invalid_value, (image.data == LARGEST).sum()) == (LARGEST, 2 * (24 + 1))
    np.testing.assert_array_equal(vm.open(eiger)[1:, 5:, 17:20], image.data[1:, 5:, 17:20])


@pytest.mark.small
def test_a_filter_passes_over_gaps_and_keeps_them(eiger, device):
    image = vm.read(eiger)
    gaps = image.data == LARGEST
    result = vm.gaussian(image, sigma=1, dtype="float32", device=device)
    ramp = np.broadcast_to(100 + 10.0 * np.arange(24), gaps.shape)
    np.testing.assert_allclose(
        result.data, np.where(gaps, np.nan, ndimage.gaussian_filter(ramp, 1, mode="nearest")), atol=1e-3
    )


def test_other_steps_respect_them(eiger):
    image = vm.read(eiger)
    gaps = image.data == LARGEST
    for result in (
        vm.median(image),
        vm.dilate(image),
        vm.bilateral(image),
        vm.minimum(image, 200),
        vm.convert(image, dtype="uint16"),
    ):
        assert np.array_equal(result.data == result.invalid_value, gaps)
        assert result.data[~gaps].max() <= 330
    assert np.array_equal(np.isnan(vm.convert(image, dtype="float32").data), gaps)
    assert vm.statistics(image).mean == pytest.approx(image.data[~gaps].mean())
    binned = vm.bin(image, 2)
    assert np.array_equal(binned.data == binned.invalid_value, gaps.reshape(2, 6, 2, 12, 2).any((2, 4)))
    moved = vm.warp(image, [[1, 0, 0.5], [0, 1, 0]])
    assert moved.data[moved.data != moved.invalid_value].max() <= 330


def test_tiles_equal_the_whole():
    data = noise((300, 200), np.uint16) // 2
    data[100:137], data[:, 50:60] = 65535, 65535
    image = vm.Image(data, invalid_value=65535)
    assert np.array_equal(vm.gaussian(image, memory="600K").data, vm.gaussian(image).data)
