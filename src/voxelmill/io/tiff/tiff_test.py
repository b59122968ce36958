"""TIFF against tifffile and Pillow."""

import struct

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

import voxelmill as vm
from support.files import assert_image, cut
from support.machine import command
from support.samples import noise

STACK = noise((5, 37, 53), np.uint16)
VOXEL = {"Z": 2.0, "Y": 0.25, "X": 0.104}
PLAIN = {"photometric": "minisblack", "metadata": None}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "stack.tif"


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("options", [{}, {"tile": (16, 32)}, {"compression": "zlib", "rowsperstrip": 7}], ids=str)
def test_types_and_layouts(path, dtype, byteorder, options):
    data = noise((2, 37, 53), dtype)
    data = data + 1j * data[::-1] if dtype[0] == "c" else data
    tifffile.imwrite(path, data, byteorder=byteorder, bigtiff=dtype[0] == "i", **PLAIN, **options)
    assert_image(vm.read(path), data, "IYX")


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("compression", ["lzw", "zstd", "lzma", "packbits"])
def test_codecs_and_predictors(path, compression, dtype, byteorder):
    data = noise((2, 37, 53, 3), dtype)
    options = {"compression": compression, "predictor": compression != "packbits", "byteorder": byteorder}
    tifffile.imwrite(path, data, photometric="rgb", **options)
    assert_image(vm.read(path), data, "IYXS")
    planes = np.moveaxis(data, 3, 1)
    tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate", metadata=None, **options)
    assert_image(vm.read(path), data, "IYXS")


@pytest.mark.parametrize("bits", [2, 4, 6, 10, 12, 14])
def test_packed_samples(path, bits):
    data = (STACK >> (16 - bits)).astype("u1" if bits < 8 else "u2")
    tifffile.imwrite(path, data, bitspersample=bits, **PLAIN)
    assert_image(vm.read(path), data, "IYX")


@pytest.mark.parametrize("compression", ["raw", "group4"])
def test_one_bit(path, compression):
    PIL.Image.fromarray(STACK[0] > 30000).save(path, compression=compression)
    assert_image(vm.read(path), (STACK[0] > 30000).astype("u1"), "YX")


@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_jpeg_pages(path, tile):
    tifffile.imwrite(path, noise((37, 53, 3), "u1"), compression="jpeg", tile=tile, subsampling=(2, 1))
    np.testing.assert_allclose(vm.read(path).data.astype(int), tifffile.imread(path), atol=2)


def test_samples_of_three_bytes_are_refused(path):
    tifffile.imwrite(path, STACK.astype("u4"), bitspersample=24, **PLAIN)
    with pytest.raises(vm.FormatError, match="24-bit"):
        vm.read(path)


def test_unknown_codec_is_named(path):
    assert imagecodecs.JPEG2K.available
    tifffile.imwrite(path, STACK[0], compression="jpeg2000")
    with pytest.raises(vm.FormatError, match="compression 34712"):
        vm.read(path)


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"compression": "zlib"}], ids=str)
def test_imagej_hyperstack(path, options):
    data = noise((2, 3, 4, 9, 11), "u2")
    metadata = {"axes": "TZCYX", "spacing": 2000, "unit": "nm"}
    tifffile.imwrite(path, data, imagej=True, resolution=(1 / 104, 1 / 250), metadata=metadata, **options)
    assert_image(vm.read(path), data, "TZCYX", VOXEL)


def test_imagej_in_another_order(path):
    data = noise((2, 3, 9, 11), "u2")
    tifffile.imwrite(path, data, description="ImageJ=1.11a\nimages=6\nchannels=2\nslices=3\norder=zct\n", **PLAIN)
    assert_image(vm.read(path), data, "CZYX")


def test_shape_saved_by_tifffile(path):
    data = noise((2, 1, 5, 9, 11), "f4")
    tifffile.imwrite(path, data, metadata={"axes": "CTZYX"})
    assert_image(vm.read(path), data, "CTZYX")


def test_metamorph_stack(path):
    tifffile.imwrite(path, STACK, truncate=True, description="", extratags=[(33629, "2I", 5, [1] * 10, True)])
    path.write_bytes(path.read_bytes().replace(b'{"shape"', b' "shape"'))
    assert_image(vm.read(path), STACK, "IYX")


def test_only_a_fine_resolution_is_a_voxel_size(path):
    tifffile.imwrite(path, STACK[0], resolution=(300, 300), resolutionunit="inch")
    assert vm.read(path).voxel_size_um == {}
    tifffile.imwrite(path, STACK[0], resolution=(20000, 40000), resolutionunit="centimeter")
    assert vm.read(path).voxel_size_um == {"X": 0.5, "Y": 0.25}


def test_thumbnails_are_not_frames(path):
    with tifffile.TiffWriter(path) as file:
        for frame in STACK:
            file.write(frame[::4, ::4], subfiletype=1, **PLAIN)
            file.write(frame, **PLAIN)
    assert_image(vm.read(path), STACK, "IYX")


def test_an_odd_page_is_named(path):
    with tifffile.TiffWriter(path) as file:
        for frame in (STACK[0], STACK[1], STACK[2].T):
            file.write(frame, **PLAIN)
    with pytest.raises(vm.FormatError, match=r"page 3 .* 53x37 uint16, not 37x53"):
        vm.read(path)
    assert_image(vm.read(path, "0"), STACK[:2], "IYX")


def test_many_pages(path):
    data = noise((20000, 2, 5), "u1")
    vm.write(path, data, compression="deflate")
    assert_image(vm.read(path), data, "IYX")


@pytest.mark.parametrize("axes", ["TCZYX", "CZTYX", "ZCTYX"])
def test_ome_orders(path, axes):
    data = noise((2, 3, 4, 9, 11), "u2")
    sizes = {f"PhysicalSize{axis}": size for axis, size in VOXEL.items()}
    tifffile.imwrite(path, data, ome=True, photometric="minisblack", metadata={"axes": axes, **sizes})
    assert_image(vm.read(path), data, axes, VOXEL)


def test_a_stale_ome_description_hides_no_pages(path):
    tifffile.imwrite(path, STACK[0], ome=True)
    tifffile.imwrite(path, STACK, description=tifffile.tiffcomment(path), **PLAIN)
    with pytest.warns(vm.VoxelmillWarning, match="more pages"):
        assert_image(vm.read(path), STACK, "IYX")


def test_ome_series_must_be_chosen(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(STACK, metadata={"axes": "ZYX"})
        file.write(STACK[::-1], metadata={"axes": "TYX"})
    with pytest.raises(vm.FormatError, match=r"--dataset.* 0 \(.*, 1 \("):
        vm.read(path)
    assert_image(vm.read(path, "1"), STACK[::-1], "TYX")


def save_ome_parts(folder, data, companion):
    blocks = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="5"><UUID FileName="c{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    pixels = '<Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="53" SizeY="37" SizeZ="5" SizeC="2" SizeT="1">'
    image = f"<Image>{pixels}{blocks}</Pixels></Image>"
    if companion:
        (folder / "all.companion.ome").write_text(f'<OME UUID="urn:uuid:9">{image}</OME>')
    for c in range(2):
        body = '<BinaryOnly MetadataFile="all.companion.ome"/>' if companion else image
        tifffile.imwrite(
            folder / f"c{c}.ome.tif", data[c], description=f'<OME UUID="urn:uuid:{c}">{body}</OME>', **PLAIN
        )


@pytest.mark.parametrize("companion", [False, True])
def test_ome_across_files(tmp_path, companion):
    data = np.stack([STACK, ~STACK])
    save_ome_parts(tmp_path, data, companion)
    for name in ("c0.ome.tif", "c1.ome.tif"):
        assert_image(vm.read(tmp_path / name), data, "CZYX")
    (tmp_path / "c1.ome.tif").unlink()
    with pytest.raises(vm.FileError, match=r"c1\.ome\.tif, which is missing"):
        vm.read(tmp_path / "c0.ome.tif")


@pytest.mark.parametrize(
    "options",
    [PLAIN, {}, {"ome": True}, {"imagej": True}, {"imagej": True, "truncate": True}, {"compression": "zlib"}],
    ids=str,
)
def test_truncated_and_salvaged(path, options):
    tifffile.imwrite(path, STACK, **options)
    cut(path, 0.7)
    with pytest.raises(vm.FormatError, match=r"truncated.*--salvage"):
        vm.read(path)
    with pytest.warns(vm.VoxelmillWarning, match="truncated"):
        np.testing.assert_array_equal(vm.read(path, salvage=True).data, STACK[:3], strict=True)


def test_a_loop_of_pages_is_refused(path):
    tifffile.imwrite(path, STACK[0])
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 10 + 12 * data[8], 8)
    path.write_bytes(data)
    with pytest.raises(vm.FormatError, match="loop"):
        vm.read(path)


@pytest.mark.parametrize("compression", ["none", "deflate", "zstd"])
@pytest.mark.parametrize(
    ("name", "axes", "shape", "dtype", "kind"),
    [
        ("a.tif", "TZCYX", (2, 3, 2, 37, 53), "u2", "imagej"),
        ("a.tif", "ZYXS", (5, 300, 400, 3), "u1", "imagej"),
        ("a.tif", "IYX", (3, 37, 53), "f4", "imagej"),
        ("a.tif", "CZYX", (2, 3, 37, 53), "f8", "shaped"),
        ("a.tif", "YXS", (37, 53, 2), "i2", "shaped"),
        ("a.ome.tif", "CTZYX", (2, 3, 2, 37, 53), "i2", "ome"),
        ("a.ome.tif", "ZYXS", (2, 37, 53, 3), "u2", "ome"),
    ],
)
def test_tifffile_reads_what_we_write(tmp_path, name, axes, shape, dtype, kind, compression):
    voxel = {axis: size for axis, size in VOXEL.items() if axis in axes}
    image = vm.Image(noise(shape, dtype), axes, voxel)
    vm.write(tmp_path / name, image, compression=compression)
    assert_image(vm.read(tmp_path / name), image.data, axes, voxel)
    with tifffile.TiffFile(tmp_path / name) as file:
        np.testing.assert_array_equal(file.asarray(), image.data, strict=True)
        assert (file.series[0].kind, file.series[0].axes) == (kind, axes)
        assert file.pages[0].software == f"voxelmill {vm.__version__}"
        assert (file.series[0].dataoffset is not None) == (compression == "none")
        if kind == "imagej":
            assert file.pages[0].resolution == pytest.approx((1 / 0.104, 4))


@pytest.mark.parametrize("compression", ["deflate", "zstd"])
def test_compressed_tiles_need_not_be_whole_frames(tmp_path, compression):
    data = noise((2, 9, 700, 601), np.uint16)
    vm.write(tmp_path / "a.tif", vm.Image(data, "CZYX"))
    for name in ("b.tif", "c.tif"):
        command(
            "gaussian",
            "a.tif",
            name,
            "--sigma",
            "3,1,1",
            "--volume",
            "--memory",
            "30M",
            "--compression",
            compression,
            cwd=tmp_path,
        )
    want = vm.gaussian(vm.Image(data, "CZYX"), sigma=(3, 1, 1), volume=True).data
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), want.swapaxes(0, 1))
    assert (tmp_path / "b.tif").read_bytes() == (tmp_path / "c.tif").read_bytes()
