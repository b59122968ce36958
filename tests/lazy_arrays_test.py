"""Other libraries' lazy arrays are streamed."""

from types import SimpleNamespace

import dask.array as da
import h5py
import numpy as np
import pytest
import zarr

import voxelmill as vm
from support.samples import noise

DATA = noise((12, 60, 70), np.uint16)


class Watched:
    shape, dtype, largest = DATA.shape, DATA.dtype, 0

    def __getitem__(self, region):
        self.largest = max(self.largest, DATA[region].size)
        return DATA[region]


@pytest.mark.parametrize("kind", ["zarr", "h5py", "dask"])
def test_each_kind(tmp_path, kind):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = DATA.astype(">u2")
        lazy = {"zarr": zarr.array(DATA), "h5py": file["data"], "dask": da.from_array(DATA, 20)}[kind]
        np.testing.assert_array_equal(vm.gaussian(lazy, memory="60K"), vm.gaussian(DATA), strict=True)
        np.testing.assert_array_equal(vm.minimum(DATA[::-1], lazy), np.minimum(DATA[::-1], DATA))
        assert vm.bin(vm.Image(lazy, "ZYX", {"X": 0.5}), 2).voxel_size_um == {"X": 1}
        vm.write(tmp_path / "a.tif", lazy)
    np.testing.assert_array_equal(vm.read(tmp_path / "a.tif").data, DATA)


def test_only_tiles_are_read(tmp_path):
    lazy = Watched()
    assert vm.statistics(lazy, memory="60K").maximum == DATA.max()
    vm.Pipeline().then("median").run(lazy, tmp_path / "a.npy", memory="60K")
    np.testing.assert_array_equal(vm.Pipeline().then("median")(lazy, memory="60K"), np.load(tmp_path / "a.npy"))
    assert 0 < lazy.largest < DATA.size / 3


def test_a_failure_of_the_array_is_raised():
    class Broken(Watched):
        def __getitem__(self, region):
            raise KeyError("gone")

    with pytest.raises(KeyError, match="gone"):
        vm.gaussian(Broken(), memory="60K")


def test_a_reader_like_bioios():
    class Reader:
        dask_data, dims = da.from_array(DATA[None, :2, None]), SimpleNamespace(order="TCZYX")
        physical_pixel_sizes, channel_names = (None, 0.5, 0.5), ("a", "b")

    result = vm.flip(Reader(), along="C")
    assert (result.axes, result.voxel_size_um, result.channel_names) == ("TCZYX", {"Y": 0.5, "X": 0.5}, ["b", "a"])
