"""MRC against mrcfile."""

import struct

import mrcfile
import numpy as np
import pytest

import voxelmill as vm
from support.files import assert_image, cut
from support.samples import noise

STACK = noise((6, 37, 53), np.uint8) >> 1
VOXEL = {"Z": 3e-4, "Y": 2e-4, "X": 1e-4}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.mrc"


def patch(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("dtype", ["i1", ">i2", "u2", "f2", ">f4", "c8"])
def test_modes(path, dtype, compression):
    with mrcfile.new(path, STACK.astype(dtype), compression=compression) as file:
        file.voxel_size = (1, 2, 3)
    assert_image(vm.read(path), STACK.astype(dtype.strip(">")), "ZYX", VOXEL)


def test_variants(path):
    mrcfile.write(path, STACK.astype("i1"), voxel_size=(1, 2, 3))
    patch(path, 208, bytes(8))
    assert_image(vm.read(path), STACK.astype("i1"), "ZYX", VOXEL)
    patch(path, 152, b"IMOD\0\0\0\0")
    patch(path, 64, struct.pack("<3i", 3, 1, 2))
    assert_image(vm.read(path), STACK, "YXZ", VOXEL)
    patch(path, 0, struct.pack("<4i", 105, 37, 6, 101))
    np.testing.assert_array_equal(
        vm.read(path).data, np.stack([STACK & 15, STACK >> 4], -1).reshape(6, 37, -1)[..., :-1]
    )


def test_sections_beyond_the_count_are_announced(path):
    mrcfile.write(path, STACK.astype("f4"))
    patch(path, 8, struct.pack("<i", 5))
    with pytest.warns(vm.VoxelmillWarning, match="more than its header"):
        assert_image(vm.read(path), STACK[:5].astype("f4"), "ZYX")


def test_truncated_and_salvaged(path):
    mrcfile.write(path, STACK.astype("f4"))
    cut(path, 0.6)
    with pytest.raises(vm.FormatError, match=r"truncated.* 3 of 6 frames"):
        vm.read(path)
    with pytest.warns(vm.VoxelmillWarning, match="truncated"):
        assert_image(vm.read(path, salvage=True), STACK[:3].astype("f4"), "ZYX")


@pytest.mark.parametrize(("dtype", "stored"), [("u1", "u2"), ("i2", "i2"), ("f4", "f4")])
@pytest.mark.parametrize(
    ("axes", "shape"), [("YX", (222, 53)), ("IYX", STACK.shape), ("ZYX", STACK.shape), ("IZYX", (2, 3, 37, 53))]
)
def test_mrcfile_reads_what_we_write(path, axes, shape, dtype, stored):
    voxel, data = {axis: size for axis, size in VOXEL.items() if axis in axes}, STACK.reshape(shape)
    vm.write(path, vm.Image(data.astype(dtype), axes, voxel))
    assert mrcfile.validate(path)
    assert_image(vm.read(path), data.astype(stored), axes, voxel)
    with mrcfile.open(path) as file:
        np.testing.assert_array_equal(file.data, data.astype(stored), strict=True)
        assert file.voxel_size.item() == pytest.approx((1, 2, 3 * ("Z" in axes)))
        assert file.get_labels() == [f"voxelmill {vm.__version__}"]


@pytest.mark.parametrize(
    ("version", "extremes", "dtype"),
    [(0, (0, 255), "u1"), (0, (-9, 90), "i1"), (0, (0, 0), "u1"), (20140, (0, -1), "i1")],
)
def test_the_sign_of_bytes(tmp_path, version, extremes, dtype):
    data = np.arange(256, dtype=np.uint8).reshape(16, 16)
    with mrcfile.new(tmp_path / "a.mrc", data.view(np.int8)) as file:
        file.header.nversion, (file.header.dmin, file.header.dmax) = version, extremes
    np.testing.assert_array_equal(vm.read(tmp_path / "a.mrc").data, data.view(dtype), strict=True)


@pytest.mark.parametrize("dtype", ["i1", "u1", "u2", "f4"])
def test_the_header_has_the_statistics(tmp_path, dtype):
    data = np.random.default_rng(0).uniform(3, 120, (5, 130, 131)).astype(dtype)
    vm.Pipeline().run(data, tmp_path / "a.mrc", memory="100K")
    with mrcfile.open(tmp_path / "a.mrc") as file:
        found = [float(file.header[name]) for name in ("dmin", "dmax", "dmean", "rms")]
    assert found == pytest.approx([data.min(), data.max(), data.mean(dtype=float), data.std(dtype=float)])
