"""Seeded properties: what is written comes back, a region equals its part of the whole, and tiled equals whole."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import voxelmill as vm
from support.files import assert_image
from support.samples import noise

seeded = settings(derandomize=True, deadline=None, max_examples=50, database=None)
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]
COMPRESSIONS = st.sampled_from(["none", "deflate", "zstd"])


@st.composite
def images(draw, types=TYPES):
    axes = "".join(draw(st.permutations("TZCI"))[: draw(st.integers(0, 3))]) + draw(st.sampled_from(["YX", "YXS"]))
    shape = [draw(st.integers(1, 70 if axis in "YX" else 4)) for axis in axes]
    sizes = draw(st.dictionaries(st.sampled_from([axis for axis in axes if axis in "ZYX"]), st.floats(1e-4, 1e3)))
    return vm.Image(noise(shape, draw(st.sampled_from(types)), draw(st.integers(0, 9))), axes, sizes)


@pytest.mark.parametrize("name", ["a.tif", "a.h5", "a.zarr"])
@seeded
@given(image=images(), compression=COMPRESSIONS, data=st.data())
def test_round_trip_and_regions(name, image, compression, data):
    with tempfile.TemporaryDirectory() as folder:
        vm.write(Path(folder, name), image, compression=compression)
        assert_image(vm.read(Path(folder, name)), image.data, image.axes, image.voxel_size_um)
        key = data.draw(basic_indices(image.shape))
        np.testing.assert_array_equal(vm.open(Path(folder, name))[key], image.data[key], strict=True)


@seeded
@given(
    source=st.sampled_from(["a.tif", "a.h5", "a.npy"]),
    target=st.sampled_from(["b.tif", "b.h5", "b.zarr", "b.npy", "b.mrc"]),
    shape=st.tuples(st.integers(2, 9), st.integers(2, 150), st.integers(2, 150)),
    compression=COMPRESSIONS,
    volume=st.booleans(),
)
def test_tiled_equals_whole(source, target, shape, compression, volume):
    data, pipeline = noise(shape, "u2"), vm.Pipeline().then("gaussian", sigma=0.7, volume=volume)
    with tempfile.TemporaryDirectory() as folder:
        vm.write(Path(folder, source), data, compression=compression)
        for memory in (2**power for power in range(14, 30)):
            try:
                pipeline.run(Path(folder, source), Path(folder, target), compression=compression, memory=memory)
                break
            except vm.OutOfMemoryError:
                continue
        np.testing.assert_array_equal(vm.read(Path(folder, target)).data, pipeline(data), strict=True)
