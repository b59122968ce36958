import numpy as np
import pytest
import tifffile

import voxelmill as vm
from support.files import assert_image, cut
from support.samples import noise

STACK = noise((12, 9, 11), np.uint16)


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "scan [1]"
    path.mkdir()
    for number, frame in enumerate(STACK):
        tifffile.imwrite(path / f"Frame_{number}.tif", frame)
    for name in ("Thumbs.db", "._Frame_1.tif", "notes.txt"):
        (path / name).write_bytes(b"not a frame")
    (path / "log.xlsx").write_bytes(b"PK\3\4")
    return path


def test_natural_order_and_globs(folder):
    assert_image(vm.read(folder), STACK, "IYX")
    assert_image(vm.read(folder / "*"), STACK, "IYX")
    assert_image(vm.read(folder / "Frame_1?.tif"), STACK[10:], "IYX")
    with pytest.raises(vm.FileError, match="nothing matches"):
        vm.read(folder / "*.png")


def test_parts_of_many_pages(tmp_path):
    for name, part in {"run.tif": STACK[:6], "run_1.tif": STACK[6:11], "run_2.tif": STACK[11]}.items():
        tifffile.imwrite(tmp_path / name, part)
    assert_image(vm.read(tmp_path), STACK, "IYX")


def test_other_series_do_not_become_frames(folder):
    vm.write(folder / "preview.png", STACK[0])
    with pytest.warns(vm.VoxelmillWarning, match=r"preview\.png"):
        assert_image(vm.read(folder), STACK, "IYX")
    tifffile.imwrite(folder / "dark.tif", STACK[0])
    with pytest.raises(vm.FormatError, match=r"several series.*Frame_\*\.tif"):
        vm.read(folder)


def test_a_gap_is_announced(folder):
    (folder / "Frame_9.tif").unlink()
    with pytest.warns(vm.VoxelmillWarning, match=r"Frame_10\.tif follows Frame_8\.tif"):
        assert_image(vm.read(folder), np.delete(STACK, 9, 0), "IYX")


@pytest.mark.parametrize("frame", [STACK[0].T, STACK[0].astype("i2")])
def test_an_odd_frame_is_named(folder, frame):
    tifffile.imwrite(folder / "Frame_7.tif", frame)
    with pytest.raises(vm.FormatError, match=r"Frame_7\.tif has another size or type"):
        vm.read(folder)


def test_salvage_ends_at_a_damaged_frame(folder):
    cut(folder / "Frame_11.tif", 0.9)
    with pytest.raises(vm.FormatError, match=r"Frame_11\.tif is truncated"):
        vm.read(folder)
    with pytest.warns(vm.VoxelmillWarning, match="truncated"):
        assert_image(vm.read(folder, salvage=True), STACK[:11], "IYX")


def test_writing_frames(tmp_path):
    vm.write(f"{tmp_path}/a/", STACK.reshape(3, 4, 9, 11))
    np.testing.assert_array_equal([tifffile.imread(path) for path in sorted((tmp_path / "a").iterdir())], STACK)
    vm.write(tmp_path / "b/z##.png", STACK)
    vm.write(tmp_path / "b/z##.png", STACK[:2], overwrite=True)
    assert sorted(path.name for path in (tmp_path / "b").iterdir()) == ["z00.png", "z01.png"]
    assert_image(vm.read(tmp_path / "b"), STACK[:2], "ZYX")
