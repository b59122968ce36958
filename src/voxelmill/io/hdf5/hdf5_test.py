"""HDF5 and NeXus against h5py. Our library never sees hdf5plugin's filters."""

import h5py
import hdf5plugin
import numpy as np
import pytest

import voxelmill as vm
from support.files import assert_image, cut
from support.machine import command
from support.samples import noise

STACK = noise((6, 37, 53), np.uint16) >> 7
FILTERS = {
    "contiguous": {"chunks": None},
    "chunked": {},
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "blosc": hdf5plugin.Blosc("lz4", shuffle=2),
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle-lz4": hdf5plugin.Bitshuffle(),
    "bitshuffle-zstd": hdf5plugin.Bitshuffle(nelems=64, cname="zstd"),
    "lz4": hdf5plugin.LZ4(nbytes=1000),
    "zstd": hdf5plugin.Zstd(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "master.h5"


def save(path, members, attributes=None, **options):
    with h5py.File(path, "w") as file:
        for name, value in members.items():
            if options:
                file.create_dataset(name, data=value, **options)
            else:
                file[name] = value
        for name, values in (attributes or {}).items():
            file[name].attrs.update(values)


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">i4", "f2", ">f4", "f8", "c8"])
@pytest.mark.parametrize("name", FILTERS)
def test_filters_and_types(path, name, dtype):
    data = STACK.astype(dtype)
    save(path, {"x": data}, **{"chunks": (5, 35, 51), **FILTERS[name]})
    assert_image(vm.read(path), data.astype(data.dtype.newbyteorder("=")), "IYX")


def test_what_only_the_library_decodes(path):
    save(path, {"x": STACK}, scaleoffset=0, compression="gzip")
    assert_image(vm.read(path), STACK, "IYX")
    with h5py.File(path, "w", userblock_size=1024) as file:
        file["x"] = STACK > 99
    assert_image(vm.read(path), (STACK > 99).astype("u1"), "IYX")


def test_an_unknown_filter_is_named(path):
    # A private number, since any real plugin may be loaded where h5py shares our HDF5.
    with h5py.File(path, "w") as file:
        data = file.create_dataset(
            "x", STACK.shape, STACK.dtype, chunks=STACK.shape, compression=40123, allow_unknown_filter=True
        )
        data.id.write_direct_chunk((0,) * STACK.ndim, STACK.tobytes())
    with pytest.raises(vm.FormatError, match="filter 40123"):
        vm.read(path)


@pytest.mark.parametrize("name", ["gzip", "bitshuffle-lz4"])
def test_damage_is_found(path, name):
    save(path, {"x": STACK}, chunks=(1, 37, 53), **FILTERS[name])
    with h5py.File(path) as file:
        offset = file["x"].id.get_chunk_info(2).byte_offset
    with path.open("r+b") as file:
        file.seek(offset + 12)
        file.write(b"\xff" * 40)
    with pytest.raises(vm.FormatError, match=r"chunk at 2x0x0 .* damaged"):
        vm.read(path)
    cut(path, 0.9)
    with pytest.raises(vm.FormatError, match="is truncated"):
        vm.read(path)


def test_a_sparse_image_is_announced_and_one_cut_short_is_refused(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", STACK.shape, "u2", chunks=(1, 37, 53), compression="lzf", fillvalue=7)[2:] = STACK[2:]
        file.create_dataset("y", STACK.shape, "u2", chunks=(1, 37, 53))[:4] = STACK[:4]
    with pytest.warns(vm.VoxelmillWarning, match="never written"):
        assert_image(vm.read(path, "x"), np.concatenate([np.full_like(STACK[:2], 7), STACK[2:]]), "IYX")
    with pytest.raises(vm.FormatError, match="only 4 of its 6 frames"):
        vm.read(path, "y")


ENTRY, DATA = {"NX_class": "NXentry"}, {"NX_class": "NXdata"}


@pytest.mark.parametrize(
    ("where", "others", "attributes"),
    [
        ("b/p/c", {}, {"/": {"default": "b"}, "b": {"default": np.bytes_("p")}, "b/p": {"signal": "c"}}),
        ("exchange/data", {"exchange/data_white": ~STACK}, {}),
        ("e/instrument/detector/data", {"e/definition": "NXtomo"}, {"e": ENTRY}),
        ("e/d/counts", {"e/idle": h5py.SoftLink("/gone")}, {"e": ENTRY, "e/d": DATA, "e/d/counts": {"signal": 1}}),
    ],
)
def test_conventions_find_the_stack(path, where, others, attributes):
    save(path, {where: STACK, "a/decoy": ~STACK, **others}, attributes)
    assert_image(vm.read(path), STACK, "IYX")


def test_the_only_image_or_a_list(path):
    small = {"theta": np.arange(6), "matrix": np.eye(3), "alias": h5py.SoftLink("/g/a"), "g/loop": h5py.SoftLink("/g")}
    save(path, {"g/a": STACK, **small})
    assert_image(vm.read(path), STACK, "IYX")
    save(path, {"a": STACK, "g/b": STACK[0]})
    for dataset in (None, "c"):
        with pytest.raises(vm.FormatError, match=r"--dataset.* /a \(6x37x53\), /g/b \(37x53\)"):
            vm.read(path, dataset)
    assert_image(vm.read(path, "g/b"), STACK[0], "YX")


def test_numbered_links(path, monkeypatch):
    links = {"entry/instrument/mask": STACK[0]}
    for number, part in enumerate([STACK[:4], STACK[4:]], 1):
        save(path.with_name(f"{number}.h5"), {"data": part}, **hdf5plugin.Bitshuffle())
        links[f"entry/data/data_{number:06}"] = h5py.ExternalLink(f"{number}.h5", "data")
    save(path, links)
    assert_image(vm.read(path), STACK, "IYX")
    # A file of the same name in the working folder is another scan's.
    (path.parent / "elsewhere").mkdir()
    path.with_name("2.h5").rename(path.parent / "elsewhere/2.h5")
    monkeypatch.chdir(path.parent / "elsewhere")
    with pytest.raises(vm.FileError, match=r"2\.h5, which is missing"):
        vm.read(path)
    with pytest.warns(vm.VoxelmillWarning, match="missing"):
        assert_image(vm.read(path, salvage=True), STACK[:4], "IYX")


@pytest.mark.parametrize(
    ("places", "compression"),
    [
        ([np.s_[:2], np.s_[2:]], 32008),
        ([np.s_[::2], np.s_[1::2]], 32008),
        ([np.s_[:, :10, 3:], np.s_[:, 15:]], 32008),
        ([np.s_[5], np.s_[:, 7]], 32008),
        ([np.s_[:, :, ::2], np.s_[:, :, 1::2]], "gzip"),
    ],
)
def test_virtual_datasets(path, places, compression):
    layout, expected = h5py.VirtualLayout(STACK.shape, "u2"), np.full_like(STACK, 9)
    options = hdf5plugin.Bitshuffle() if compression == 32008 else {"compression": compression}
    for number, place in enumerate(places):
        expected[place] = STACK[place]
        save(path.with_name(f"{number}.h5"), {"data": STACK[place]}, **options)
        layout[place] = h5py.VirtualSource(f"{number}.h5", "data", STACK[place].shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("data", layout, fillvalue=9)
    assert_image(vm.read(path), expected, "IYX")
    command("convert", path, path.with_name("tiled.npy"), "--memory", "40K")
    np.testing.assert_array_equal(np.load(path.with_name("tiled.npy")), expected)
    for members in ({"other": STACK}, {"data": STACK[places[1]][:-1]}):
        save(path.with_name("1.h5"), members)
        with pytest.raises(vm.FormatError, match="missing"):
            vm.read(path)
    path.with_name("1.h5").unlink()
    with pytest.raises(vm.FileError, match=r"1\.h5, which is missing"):
        vm.read(path)


@pytest.mark.parametrize("compression", ["none", "deflate", "zstd"])
@pytest.mark.parametrize("dtype", ["u2", "f2", "f4", "c16"])
def test_h5py_reads_what_we_write(path, dtype, compression):
    image = vm.Image(STACK.astype(dtype), "ZYX", {"Z": 2, "Y": 0.5, "X": 0.25})
    vm.write(path, image, compression=compression)
    assert_image(vm.read(path), image.data, "ZYX", image.voxel_size_um)
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["data"][...], image.data, strict=True)
        assert list(file["data"].attrs["element_size_um"]) == [2, 0.5, 0.25]
        assert [axis.label for axis in file["data"].dims] == ["z", "y", "x"]
        assert file.attrs["creator"] == f"voxelmill {vm.__version__}"
