"""NPY and NPZ against NumPy."""

import gzip

import numpy as np
import pytest

import voxelmill as vm
from support.files import assert_image, cut
from support.samples import noise

STACK = noise((5, 37, 53), np.uint16)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", ">u2", "i8", "f2", ">f8", ">c8"])
def test_npy(tmp_path, dtype, order):
    data = (STACK >> 1).astype(dtype, order=order)
    np.save(tmp_path / "theirs.npy", data)
    native = data.astype(data.dtype.newbyteorder("="))
    assert_image(vm.read(tmp_path / "theirs.npy"), native, "IYX")
    vm.write(tmp_path / "ours.npy", data)
    np.testing.assert_array_equal(np.load(tmp_path / "ours.npy"), native, strict=True)
    assert b"# voxelmill" in (tmp_path / "ours.npy").read_bytes()[:128]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, save):
    path = tmp_path / "a.npz"
    save(path, angles=np.arange(5), note="text", frames=STACK)
    assert_image(vm.read(path), STACK, "IYX")
    save(path, frames=STACK, flats=~STACK)
    with pytest.raises(vm.FormatError, match=r"frames \(5x37x53\), flats"):
        vm.read(path)
    assert_image(vm.read(path, "flats"), ~STACK, "IYX")
    cut(path, 0.99)
    with pytest.raises(vm.FormatError, match="truncated"):
        vm.read(path, "frames")


def test_a_large_gzipped_file_is_read_in_pieces(tmp_path):
    data = np.arange(6 << 20, dtype="u4").reshape(6, 1024, 1024).T // 1000
    np.save(tmp_path / "a.npy", data)
    whole = (tmp_path / "a.npy").read_bytes()
    (tmp_path / "a.npy.gz").write_bytes(gzip.compress(whole[:999], 1) + gzip.compress(whole[999:], 1))
    assert_image(vm.read(tmp_path / "a.npy.gz"), data, "IYX")


def test_a_second_array_is_announced(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, STACK)
        np.save(file, STACK)
    with pytest.warns(vm.VoxelmillWarning, match="first array"):
        assert_image(vm.read(tmp_path / "a.npy"), STACK, "IYX")


def test_a_flipped_bit_is_found(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", STACK)
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[9000] ^= 1
    (tmp_path / "a.npz").write_bytes(content)
    with pytest.raises(vm.FormatError, match="damaged"):
        vm.read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("shape", "cause"), [((10**5,) * 3, "claims"), ((2**39,) * 3, "too large"), ((1,) * 33, "33 axes")]
)
def test_claims_are_refused(tmp_path, shape, cause):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<u2", "fortran_order": False, "shape": shape})
    with pytest.raises(vm.FormatError, match=cause):
        vm.read(tmp_path / "a.npy")
