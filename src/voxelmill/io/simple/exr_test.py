"""OpenEXR against its makers' Python package."""

import numpy as np
import OpenEXR
import pytest

import voxelmill as vm
from support.files import assert_image, cut
from support.samples import noise

PLANES = noise((4, 37, 53), np.float16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.exr"


@pytest.mark.parametrize("compression", [OpenEXR.NO_COMPRESSION, OpenEXR.ZIP_COMPRESSION, OpenEXR.PIZ_COMPRESSION])
def test_channels_in_a_data_window(path, compression):
    header = {"compression": compression, "dataWindow": (np.int32([-5, 9]), np.int32([47, 45]))}
    OpenEXR.File(header, dict(zip("RGBA", PLANES, strict=True))).write(str(path))
    assert_image(vm.read(path), np.moveaxis(PLANES, 0, 2), "YXS")
    assert_image(vm.read(path, "G"), PLANES[1], "YX")
    cut(path, 0.8)
    with pytest.raises(vm.FormatError, match="truncated"):
        vm.read(path)


def test_parts_must_be_chosen(path):
    OpenEXR.File([OpenEXR.Part({}, {"Y": PLANES[i]}, name) for i, name in enumerate(["left", "right"])]).write(
        str(path)
    )
    with pytest.raises(vm.FormatError, match=r"left \(37x53\), right"):
        vm.read(path)
    assert_image(vm.read(path, "right"), PLANES[1], "YX")


@pytest.mark.parametrize("dtype", ["f2", "f4", "u4"])
def test_openexr_reads_what_we_write(path, dtype):
    data = noise((37, 53, 3), dtype)
    vm.write(path, data, color=True)
    with OpenEXR.File(str(path)) as file:
        np.testing.assert_array_equal(file.channels()["RGB"].pixels, data, strict=True)
        assert file.header()["software"] == f"voxelmill {vm.__version__}"
