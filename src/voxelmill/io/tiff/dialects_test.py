import json
import struct

import numpy as np
import pytest
import tifffile

import voxelmill as vm
from support.files import assert_image
from support.instruments import write_lsm
from support.samples import noise

DATA = noise((3, 4, 2, 9, 11), np.uint16)
SIZES = {"Z": 2.0, "Y": 0.25, "X": 0.25}


@pytest.mark.parametrize("channels", [1, 2, 3])
def test_lsm(tmp_path, channels):
    data = noise((3, 4, channels, 9, 11), np.uint16)
    write_lsm(tmp_path / "a.lsm", data.shape, lambda plane: data.reshape(12, -1)[plane].tobytes())
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.lsm").squeeze(), data.squeeze())
    image = vm.read(tmp_path / "a.lsm")
    assert_image(image, data.squeeze(), "TZCYX" if channels > 1 else "TZYX", SIZES)
    assert (image.time_step_s, image.channel_names[-1], image.channel_colors[0]) == (1.5, f"Ch{channels}", "#ff8000")


@pytest.mark.parametrize("channels", [1, 2])
def test_an_lsms_offsets_wrap_at_4_gb(tmp_path, channels):
    write_lsm(
        tmp_path / "a.lsm", (13, 10 // channels, channels, 4096, 4096), lambda plane: struct.pack("<H", plane + 1)
    )
    stack = vm.open(tmp_path / "a.lsm")
    assert stack[(-1, -1, *[0] * (stack.ndim - 2))] == 130 // channels


def scanimage(path, pages, **settings):
    text = "".join(f"SI.{name.replace('_', '.')} = {value}\n" for name, value in settings.items())
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for index, page in enumerate(pages.reshape(-1, 9, 11)):
            file.write(page, software=text, description=f"frameNumbers = {index}\n", metadata=None)
    return vm.read(path)


def test_scanimage(tmp_path):
    path = tmp_path / "a.tif"
    usual = {"hChannels_channelSave": "[1;3]", "hRoiManager_scanFramePeriod": 0.125, "hStackManager_stackZStepSize": 5}
    movie = scanimage(path, DATA, hStackManager_enable="false", hStackManager_numSlices=4, **usual)
    assert_image(movie, DATA.reshape(12, 2, 9, 11), "TCYX")
    assert (movie.time_step_s, movie.channel_names) == (0.125, ["Channel 1", "Channel 3"])
    fast = scanimage(path, DATA, hFastZ_enable="true", hStackManager_numSlices=3, hFastZ_numFramesPerVolume=4, **usual)
    assert_image(fast, DATA, "TZCYX", {"Z": 5})
    assert fast.time_step_s == 0.5
    slow = scanimage(path, DATA, hStackManager_numSlices=3, hStackManager_framesPerSlice=4, **usual)
    assert_image(slow, DATA, "ZTCYX", {"Z": 5})
    with pytest.warns(vm.VoxelmillWarning, match="no whole number"):
        assert scanimage(path, DATA, hStackManager_numSlices=5, **usual).axes == "ICYX"


def test_micro_managers_pages_in_the_order_of_acquisition(tmp_path):
    summary = json.dumps(
        {"ChNames": ["DAPI", "Cy5"], "z-step_um": 2, "PixelSize_um": 0.25, "Interval_ms": 500}
    ).encode()
    body, index, first = b"", b"", 40 + len(summary)
    for number, (t, c, z) in enumerate(np.ndindex(3, 2, 4)):
        place = first + len(body)
        tags = {256: 11, 257: 9, 258: 16, 259: 1, 262: 1, 273: place + 114, 277: 1, 278: 9, 279: 198}
        body += struct.pack("<H", 9) + b"".join(struct.pack("<HHII", code, 4, 1, value) for code, value in tags.items())
        body += struct.pack("<I", (place + 312) * (number < 23)) + DATA[t, z, c].tobytes()
        index += struct.pack("<5I", c, z, t, 0, place)
    header = b"II*\0" + struct.pack(
        "<9I", first, 54773648, first + len(body), 483765892, 0, 99384722, 0, 2355492, len(summary)
    )
    (tmp_path / "a.tif").write_bytes(header + summary + body + struct.pack("<II", 3453623, 24) + index)
    with (tmp_path / "a.tif").open("rb") as file:
        assert tifffile.read_micromanager_metadata(file, {"IndexMap"})["IndexMap"][5].tolist()[:3] == [1, 1, 0]
    image = vm.read(tmp_path / "a.tif")
    assert_image(image, DATA, "TZCYX", SIZES)
    assert (image.time_step_s, image.channel_names) == (0.5, ["DAPI", "Cy5"])


@pytest.mark.parametrize(
    ("tag", "text"),
    [(34682, "[Scan]\r\nPixelWidth=5e-009\r\nPixelHeight=5e-009\r\n"), (51123, '{"PixelSizeUm": 0.005}')],
)
def test_a_makers_pixel_size(tmp_path, tag, text):
    tifffile.imwrite(tmp_path / "a.tif", DATA[0, 0, 0], extratags=[(tag, "s", 0, text, True)], metadata=None)
    assert_image(vm.read(tmp_path / "a.tif"), DATA[0, 0, 0], "YX", {"Y": 0.005, "X": 0.005})


def test_what_imagej_leaves_unsaid(tmp_path):
    def read(data, text):
        options = {"resolution": (4, 4), "resolutionunit": 1, "photometric": "minisblack", "metadata": None}
        tifffile.imwrite(tmp_path / "a.tif", data, description=text, **options)
        return vm.read(tmp_path / "a.tif")

    volume, stack = DATA[0, :, 0], "images=4\nslices=4\nunit=micron\n"
    assert_image(read(volume, "ImageJ=1.54f\n" + stack), volume, "ZYX", SIZES | {"Z": 1})
    assert_image(read(volume, "ImageJ=1.11a\n" + stack), volume, "ZYX", {"Y": 0.25, "X": 0.25})
    assert_image(read(volume[0], "ImageJ=1.54f\n" + stack), volume[0], "YX", {"Y": 0.25, "X": 0.25})
    signed = (volume[0].astype(int) - 32768).astype(np.int16)
    assert_image(read(volume[0], "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\n"), signed, "YX")


@pytest.mark.parametrize(("axes", "read_as"), [(None, "IYX"), ("ZYX", "ZYX")])
def test_tifffiles_stack_of_four_frames(tmp_path, axes, read_as):
    metadata = {"axes": axes} if axes else {}
    tifffile.imwrite(tmp_path / "a.tif", DATA[0, :, 0], photometric="rgb", planarconfig="separate", metadata=metadata)
    assert_image(vm.read(tmp_path / "a.tif"), DATA[0, :, 0], read_as)


@pytest.mark.parametrize("uuid", ["", 'UUID="urn:uuid:2"'])
def test_a_renamed_ome_file(tmp_path, uuid):
    pixels = '<Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="11" SizeY="9" SizeZ="4" SizeC="1" SizeT="1">'
    planes = '<TiffData PlaneCount="4"><UUID FileName="old.ome.tif">urn:uuid:1</UUID></TiffData>'
    text = f"<OME {uuid}><Image>{pixels}{planes}</Pixels></Image></OME>"
    tifffile.imwrite(tmp_path / "new.tif", DATA[0, :, 0], description=text, photometric="minisblack", metadata=None)
    assert_image(vm.read(tmp_path / "new.tif"), DATA[0, :, 0], "ZYX")


@pytest.mark.parametrize("compression", ["none", "deflate"])
@pytest.mark.parametrize("axes", ["TCZYX", "CZTYX"])
def test_any_order_reaches_imagej_as_a_hyperstack(tmp_path, axes, compression):
    data = DATA.transpose(["TZCYX".index(axis) for axis in axes])
    vm.Pipeline().run(
        vm.Image(data, axes, SIZES, channel_names=["a", "b"]), tmp_path / "a.tif", compression=compression, memory="2K"
    )
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("TZCYX", 2)
        np.testing.assert_array_equal(file.asarray(), DATA)
    image = vm.read(tmp_path / "a.tif")
    assert_image(image, data, axes, SIZES)
    assert image.channel_names == ["a", "b"]


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
def test_every_type_has_resolution_tags(tmp_path, name):
    vm.write(tmp_path / name, vm.Image(DATA[0, :, 0].astype("f8"), "ZYX", SIZES))
    with tifffile.TiffFile(tmp_path / name) as file:
        assert file.pages[0].get_resolution(tifffile.RESUNIT.MICROMETER) == pytest.approx((4, 4))


def test_a_stack_past_4_gb_has_one_directory(tmp_path):
    path = tmp_path / "a.tif"
    shape = (513, 2048, 2048)
    vm.write(path, np.broadcast_to(np.arange(513, dtype=np.uint16)[:, None, None], shape))
    with tifffile.TiffFile(path) as file:
        assert (file.is_bigtiff, len(file.pages), file.series[0].shape) == (False, 1, shape)
    assert tifffile.memmap(path, mode="r")[-1, -1, -1] == 512
    stack = vm.open(path)
    assert (stack.axes, stack.shape, stack[-1, -1, -1]) == ("IYX", shape, 512)
    path.unlink()
