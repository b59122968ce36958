import gzip

import numpy as np
import pytest

import voxelmill as vm
from support.files import assert_image, cut, edf_bytes
from support.samples import noise

STACK = noise((5, 37, 53), np.uint16)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", ["<u2", ">i4", ">f4"])
def test_frames(tmp_path, dtype, pack):
    (tmp_path / "a").write_bytes(pack(edf_bytes(STACK.astype(dtype), "PSize_1 = 7.5e-05 ;")))
    assert_image(vm.read(tmp_path / "a"), STACK.astype(dtype[1:]), "IYX", {"X": 75})


def test_general_header_and_long_header(tmp_path):
    general = b"\n{\r\nEDF_DataFormatVersion = 2.40 ;\r\nEDF_DataBlocks = 1 ;\r\n}\n"
    (tmp_path / "a").write_bytes(general + edf_bytes(STACK[:1], "motor = {x} 1 ;\n" * 500))
    assert_image(vm.read(tmp_path / "a"), STACK[0], "YX")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_truncated_and_salvaged(tmp_path, pack):
    (tmp_path / "a").write_bytes(pack(edf_bytes(STACK)))
    cut(tmp_path / "a", 0.7)
    with pytest.raises(vm.FormatError, match="truncated"):
        vm.read(tmp_path / "a")
    with pytest.warns(vm.VoxelmillWarning, match="truncated"):
        assert_image(vm.read(tmp_path / "a", salvage=True), STACK[:3], "IYX")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (edf_bytes(STACK) + edf_bytes(STACK[:, 1:]), "frame 6 .* another size"),
        (edf_bytes(STACK, "Compression = byte_offset ;"), "byte_offset"),
        (edf_bytes(STACK) + b"stray bytes", "damaged"),
    ],
    ids=["size", "compression", "stray"],
)
def test_refusals(tmp_path, content, cause):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(vm.FormatError, match=cause):
        vm.read(tmp_path / "a")
