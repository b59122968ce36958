"""Zarr and OME-Zarr against zarr-python."""

import json

import numcodecs
import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, TransposeCodec

import voxelmill as vm
from support.files import assert_image, cut
from support.machine import command
from support.samples import assert_close, noise

STACK = noise((5, 37, 53), np.uint16) >> 5
V2 = {"zarr_format": 2}
SHARDS = {"shards": (4, 40, 24)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.zarr"


def save(path, data, **options):
    zarr.create_array(path, shape=data.shape, dtype=data.dtype, **{"chunks": (2, 20, 24), **options})[...] = data


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize(
    "options",
    [
        {**V2, "compressors": None},
        {**V2, "compressors": numcodecs.Blosc("zlib", shuffle=2), "order": "F"},
        {**V2, "compressors": numcodecs.GZip(), "chunk_key_encoding": {"name": "v2", "separator": "/"}},
        {**V2, "compressors": numcodecs.Zlib(), "filters": [numcodecs.Shuffle(2)]},
        {**V2, "compressors": numcodecs.LZ4()},
        {},
        {"compressors": [GzipCodec(), Crc32cCodec()], "serializer": BytesCodec(endian="big")},
        {"filters": [TransposeCodec(order=(1, 2, 0))], "chunk_key_encoding": {"name": "default", "separator": "."}},
        {**SHARDS, "compressors": BloscCodec()},
        {"shards": {"shape": (4, 20, 72), "index_location": "start"}},
    ],
)
def test_encodings(path, options, dtype):
    save(path, STACK.astype(dtype), **options)
    assert_image(vm.read(path), STACK.astype(dtype), "IYX")


@pytest.mark.parametrize("options", [V2, {}, SHARDS])
@pytest.mark.parametrize(
    ("dtype", "fill"), [("i1", -3), ("u8", 2**64 - 1), ("f2", 0.5), ("f8", np.nan), ("c8", 1 + 2j)]
)
def test_absent_chunks_hold_the_fill_value(path, dtype, fill, options):
    data = STACK.astype(dtype)
    data[2:, :20] = fill
    save(path, data, fill_value=fill, **options)
    assert_image(vm.read(path), data, "IYX")


@pytest.mark.parametrize(("options", "name"), [(V2, "1.0.1"), ({"compressors": None}, "c/1/0/1"), (SHARDS, "c/1/0/1")])
def test_a_truncated_chunk_is_named(path, options, name):
    save(path, STACK, **options)
    cut(path / name, 0.8)
    with pytest.raises(vm.FormatError, match=f"{name} is truncated"):
        vm.read(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"filters": [{"id": "delta"}]}, "codec .*delta"),
        ({"dtype": "<U3"}, "data type"),
        ({"chunks": [0, 1, 1]}, "claims pieces"),
        ({"chunks": [2**20, 2**20, 1]}, "claims pieces"),
        ({"chunks": [2, 20]}, "chunk shape"),
        ({"shape": [2**40] * 3}, "too large"),
        ({"shape": json.loads("[" * 40 + "]" * 40)}, "32 levels"),
    ],
)
def test_metadata_out_of_bounds(path, change, cause):
    save(path, STACK, **V2)
    (path / ".zarray").write_text(json.dumps(json.loads((path / ".zarray").read_text()) | change))
    with pytest.raises(vm.FormatError, match=cause):
        vm.read(path)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_levels_and_units(path, version):
    def scaled(*scale):
        return {"coordinateTransformations": [{"type": "scale", "scale": scale}]}

    axes = [{"name": "t", "unit": "second"}, {"name": "y", "unit": "nanometer"}, {"name": "x", "unit": "millimeter"}]
    levels = [{"path": "fine", **scaled(1, 100, 1)}, {"path": "coarse", **scaled(1, 200, 2)}]
    image = {"multiscales": [{"axes": axes, "datasets": levels, **scaled(5, 2, 1)}]}
    zarr.create_group(path, zarr_format=version)
    zarr.create_group(path / "0", zarr_format=version, attributes=image if version == 2 else {"ome": image})
    save(path / "0/fine", STACK, zarr_format=version)
    save(path / "0/coarse", STACK[:, ::2, ::2], zarr_format=version)
    assert_image(vm.read(path), STACK, "TYX", {"Y": 0.2, "X": 1000})
    assert_image(vm.read(path, "0/coarse"), STACK[:, ::2, ::2], "TYX", {"Y": 0.4, "X": 2000})
    save(path / "mask", STACK, zarr_format=version)
    with pytest.raises(vm.FormatError, match=r"--dataset.* 0 \(5x37x53\), mask"):
        vm.read(path)


@pytest.mark.parametrize("compression", ["auto", "none", "deflate"])
def test_zarr_reads_our_pyramid(path, compression):
    data = noise((2, 1101, 603), "i2")
    vm.write(path, vm.Image(data, "ZYX", {"Z": 2, "Y": 0.5, "X": 0.25}), compression=compression)
    group = zarr.open_group(path, mode="r")
    image = group.attrs["multiscales"][0]
    assert [(axis["name"], axis["unit"]) for axis in image["axes"]] == [(name, "micrometer") for name in "zyx"]
    assert group.attrs["voxelmill"]["made_by"] == f"voxelmill {vm.__version__}"
    assert len(image["datasets"]) == 4
    for number, level in enumerate(image["datasets"]):
        stored = group[level["path"]][...]
        assert_close(stored, data, np.int16, 0)
        np.testing.assert_array_equal(stored[abs(data) >= 8], np.floor(data + 0.5)[abs(data) >= 8])
        data = stored
        assert level["coordinateTransformations"][0]["scale"] == [2, 0.5 * 2**number, 0.25 * 2**number]
        even = np.pad(data, [(0, 0), (0, data.shape[1] % 2), (0, data.shape[2] % 2)], "edge")
        data = even.reshape(2, even.shape[1] // 2, 2, -1, 2).mean((2, 4))


@pytest.mark.parametrize(("axes", "stored", "order"), [("ZCYX", "czyx", (1, 0, 2, 3)), ("IYXS", "czyx", (3, 0, 1, 2))])
def test_axes_are_stored_in_ome_order(path, axes, stored, order):
    data = noise((2, 5, 7, 3), "c8")
    vm.write(path, vm.Image(data, axes))
    group = zarr.open_group(path, mode="r")
    assert "".join(axis["name"] for axis in group.attrs["multiscales"][0]["axes"]) == stored
    np.testing.assert_array_equal(group["0"][...], data.transpose(order))
    assert_image(vm.read(path), data, axes)


def test_the_pyramid_keeps_sparse_counts(path):
    counts = np.random.default_rng(0).poisson(0.05, (4, 1024, 1024)).astype("u2")
    vm.write(path, counts)
    assert vm.read(path, "2").data.mean() == pytest.approx(counts.mean(), rel=0.03)


@pytest.mark.parametrize("compression", ["auto", "none", "deflate"])
def test_ome_zarr_with_shards(tmp_path, compression):
    data = noise((2, 3, 1100, 300), np.uint8)
    image = vm.Image(data, "CZYX", {"Z": 2, "Y": 0.5, "X": 0.5}, channel_names=["a", "b"])
    vm.write(tmp_path / "2.zarr", image)
    vm.write(tmp_path / "3.zarr", image, zarr_version=3, compression=compression)
    old, new = (zarr.open_group(tmp_path / name, mode="r") for name in ("2.zarr", "3.zarr"))
    assert (new.attrs["ome"]["version"], new.attrs["ome"]["omero"]) == ("0.5", old.attrs["omero"])
    assert new["0"].shards != new["0"].chunks
    assert new["0"].metadata.dimension_names == tuple("czyx")
    for level in old.attrs["multiscales"][0]["datasets"]:
        np.testing.assert_allclose(new[level["path"]][...], old[level["path"]][...], atol=1)
    assert_image(vm.read(tmp_path / "3.zarr"), data, "CZYX", image.voxel_size_um)
    (tmp_path / "3.zarr/0/c/0/0/0/0").unlink()
    with pytest.raises(vm.Error, match="missing"):
        vm.read(tmp_path / "3.zarr")


def test_a_plain_array_of_version_3(tmp_path):
    vm.write(tmp_path / "a.zarr", np.arange(5.0), zarr_version=3)
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "a.zarr", mode="r")[...], np.arange(5.0))


@pytest.mark.parametrize("version", [2, 3])
def test_the_pyramid_does_not_depend_on_the_tiles(tmp_path, version):
    counts = np.random.default_rng(0).poisson(2, (2, 2301, 4503)).astype("u1")
    np.save(tmp_path / "a.npy", counts)
    vm.write(tmp_path / "whole.zarr", counts, zarr_version=version)
    command(
        "convert",
        "a.npy",
        "tiled.zarr",
        "--memory",
        "44M" if version == 3 else "6M",
        "--zarr-version",
        version,
        cwd=tmp_path,
    )
    whole, tiled = (zarr.open_group(tmp_path / name, mode="r") for name in ("whole.zarr", "tiled.zarr"))
    for level in "012345":
        np.testing.assert_array_equal(tiled[level][...], whole[level][...])
        assert tiled[level][...].mean() == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_zarr_reads_our_floats(path, version, dtype):
    data = noise((3, 61, 67), dtype)
    vm.write(path, data, zarr_version=version)
    np.testing.assert_array_equal(zarr.open_group(path, mode="r")["0"][...], data, strict=True)
