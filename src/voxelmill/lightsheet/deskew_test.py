import functools
import re

import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.machine import command
from support.samples import NATIVE_TYPES, assert_close, noise

SCAN = {"angle_deg": 31.8, "pixel_size_um": 0.104, "step_um": 0.4}
LAYOUTS = [{"skew": skew, "rotate": rotate} for skew in "yx" for rotate in (False, True)]
each_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: "{skew}-{rotate}".format(**layout))


def reference(raw, angle_deg, pixel_size_um, step_um, skew="y", rotate=True, reverse=False, fill=0):
    raw = (raw[::-1] if reverse else raw).astype(float)
    raw = raw.swapaxes(1, 2) if skew == "x" else raw
    nz, ny, nx = raw.shape
    sin, cos, step = np.sin(np.radians(angle_deg)), np.cos(np.radians(angle_deg)), step_um / pixel_size_um
    if rotate:
        height, y, x = np.indices((max(round(ny * sin), 1), round(nz * step + ny * cos), nx))
        height = height[::-1]
        between, out = (y - height * cos / sin) / step, 0
        for k in (np.floor(between), np.floor(between) + 1):
            foot = (y - k * step) * cos + height * sin
            value = ndimage.map_coordinates(raw, [k, foot, x], order=1, mode="nearest")
            out = out + (1 - abs(between - k)) * np.where((k >= 0) & (k < nz), value, fill)
    else:
        k, j, x = np.indices((nz, ny + int(np.ceil(step * cos * (nz - 1))), nx))
        out = ndimage.map_coordinates(raw, [k, j - k * step * cos, x], order=1, mode="grid-constant", cval=fill)
    return out.swapaxes(1, 2) if skew == "x" else out


@functools.cache
def expected(shape, dtype, **options):
    return reference(noise(shape, dtype), **options)


def check(shape, dtype, device, **options):
    # Noise changes by its whole range in a pixel, so this is the promised error of a position.
    tolerance = 1e-6 + 1.5e-7 * options["step_um"] / options["pixel_size_um"]
    result = vm.deskew(noise(shape, dtype), device=device, **options)
    assert_close(result, expected(shape, dtype, **options), dtype, tolerance)


@each_layout
@pytest.mark.parametrize("dtype", NATIVE_TYPES)
def test_each_native_type(device, layout, dtype):
    check((33, 35, 32), dtype, device, **SCAN, **layout, fill=7)


@pytest.mark.parametrize(("dtype", "fill"), [(np.int16, -32768), (np.uint16, 65535), (np.uint8, 7.25)])
def test_extreme_and_fractional_fills(device, dtype, fill):
    check((9, 3, 41), dtype, device, **SCAN, skew="x", fill=fill)


@each_layout
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(1, 1, 1), (1, 9, 5), (7, 1, 3), (6, 3, 1), pytest.param((3, 5, 8), marks=pytest.mark.small), (4, 35, 267)],
)
def test_awkward_sizes(device, layout, reverse, shape):
    check(shape, np.uint16, device, **SCAN, **layout, reverse=reverse, fill=100)


@each_layout
@pytest.mark.parametrize(("angle_deg", "step_um"), [(2, 0.3), (89, 0.3), (45, 0.02), (35, 1.2), (30, 9)])
def test_extreme_scans(device, layout, angle_deg, step_um):
    check((6, 37, 35), np.uint16, device, angle_deg=angle_deg, pixel_size_um=0.101, step_um=step_um, **layout)


@each_layout
def test_positions_stay_exact_far_into_a_long_scan(device, layout):
    check((9000, 3, 3) if layout["rotate"] else (400, 1, 1), np.uint16, device, **SCAN, **layout)


@each_layout
def test_tiled_equals_whole(device, layout):
    raw = noise((2, 40, 52, 60), np.uint16)
    whole = vm.deskew(raw, **SCAN, **layout, reverse=True, device=device)
    assert np.array_equal(vm.deskew(raw, **SCAN, **layout, reverse=True, device=device, memory="90K"), whole)


@each_layout
def test_a_crop_is_part_of_the_whole(device, layout):
    raw = noise((40, 52, 60), np.uint16)
    whole = vm.deskew(raw, **SCAN, **layout, fill=9, device=device)
    for z, y, x in [((3, 20), (11, 50), (7, 58)), ((0, 1), (0, 2), (0, 2)), ((25, 26), (0, 1), (0, 1))]:
        part = vm.deskew(raw, **SCAN, **layout, fill=9, crop=(z, y, x), device=device)
        assert np.array_equal(part, whole[slice(*z), slice(*y), slice(*x)])


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize("shape", [pytest.param((2, 3, 9, 5), marks=pytest.mark.small), (2, 300, 70, 9)])
def test_binning_and_projections(device, dtype, shape):
    image, scan = (
        vm.Image(noise(shape, dtype), "CZYX"),
        {**SCAN, "device": device, "fill": np.nan if dtype == np.float32 else -9},
    )
    whole = vm.deskew(image, **scan).data
    z, y, x = np.array(whole.shape[1:]) // (2, 3, 2)
    binned = vm.deskew(image, **scan, bin=(2, 3, 2))
    exact = whole[:, : 2 * z, : 3 * y, : 2 * x].reshape(2, z, 2, y, 3, x, 2).mean((2, 4, 6), float)
    assert_close(np.nan_to_num(binned.data), np.nan_to_num(exact), dtype)
    assert binned.voxel_size_um == pytest.approx({"Z": 0.208, "Y": 0.312, "X": 0.208})
    for axis, letter in enumerate("zyx", 1):
        projected = vm.deskew(image, **scan, projection=letter, memory="500K")
        assert projected.axes == "CZYX".replace(letter.upper(), "")
        np.testing.assert_array_equal(projected.data, np.fmax.reduce(whole, axis))


@pytest.mark.parametrize("letter", "zyx")
def test_a_projection_from_file_to_file(tmp_path, letter):
    image = vm.Image(noise((20, 2, 30, 40), np.uint16), "ZCYX", {"X": 0.1, "Y": 0.1, "Z": 0.3})
    vm.write(tmp_path / "raw.tif", image)
    command(
        "deskew", tmp_path / "raw.tif", tmp_path / "look.tif", "--angle-deg", 30, "--projection", letter, "--bin", 2
    )
    exact = vm.deskew(image, 30, bin=2).data.max("zcyx".index(letter))
    assert np.array_equal(vm.read(tmp_path / "look.tif").data, exact)


def test_a_crop_reads_only_what_it_needs():
    # A broadcast of 16 TB costs nothing until it is read.
    raw = np.broadcast_to(np.uint16(7), (20000, 20000, 20000))
    assert (vm.deskew(raw, **SCAN, crop=(5000, 5010, 40000, 40020, 50, 80)) == 7).all()


@each_layout
def test_every_time_point_and_channel(device, layout):
    image = vm.Image(noise((2, 6, 3, 9, 8), np.uint16), "TZCYX", {"X": 0.104, "Y": 0.104, "Z": 0.4})
    result = vm.deskew(image, angle_deg=31.8, **layout, device=device)
    depth = 0.104 if layout["rotate"] else 0.4 * np.sin(np.radians(31.8))
    assert (result.axes, result.voxel_size_um) == ("TZCYX", pytest.approx({"X": 0.104, "Y": 0.104, "Z": depth}))
    for t, c in np.ndindex(2, 3):
        assert_close(result.data[t, :, c], reference(image.data[t, :, c], **SCAN, **layout), np.uint16)


def test_given_sizes_override_the_images_own():
    result = vm.deskew(vm.Image(noise((4, 9, 8)), "IYX", {"X": 1, "Y": 1}), **SCAN)
    assert (result.axes, result.voxel_size_um) == ("ZYX", dict.fromkeys("XYZ", 0.104))


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_other_types_are_kept(dtype):
    raw = (1000 * noise((5, 9, 8))).astype(dtype)
    assert_close(vm.deskew(raw, **SCAN), reference(raw, **SCAN), dtype)


def test_out_is_filled(device):
    raw = noise((5, 9, 8), np.uint16)
    whole = vm.deskew(raw, **SCAN, device=device)
    out = np.ones(whole.shape[::-1], np.uint16).T
    assert vm.deskew(raw, **SCAN, device=device, out=out) is out
    assert np.array_equal(out, whole)


@each_layout
def test_nan_as_fill_leaves_the_first_plane_whole(device, layout):
    result = vm.deskew(np.ones((5, 9, 9), np.float32), **SCAN, **layout, fill=np.nan, device=device)
    assert np.isnan(result).any()
    assert result[-1 if layout["rotate"] else 0, :9, :9].tolist() == [[1] * 9] * 9


def test_a_voxel_on_the_grid_stays_in_one_plane(device):
    raw = np.zeros((9, 20, 3), np.float32)
    raw[4, 10, 1] = 1
    result = vm.deskew(raw, angle_deg=np.degrees(np.arcsin(0.6)), pixel_size_um=1, step_um=1, device=device)
    assert result[-1 - 6, 4 + 8, 1] == pytest.approx(1, abs=1e-5)
    assert result[-1 - 5].sum() == pytest.approx(result[-1 - 7].sum(), abs=1e-5)


@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_the_first_and_last_planes_keep_their_signal(device, rotate, reverse):
    line = np.exp(-0.5 * ((np.arange(80) - 40) / 6) ** 2)[:, None]
    sums = [
        vm.deskew(
            (np.eye(7)[k, :, None, None] * line).astype("f4"), **SCAN, rotate=rotate, reverse=reverse, device=device
        ).sum()
        for k in (0, 3, 6)
    ]
    assert sums == pytest.approx([line.sum() * (0.4 * np.sin(np.radians(31.8)) / 0.104 if rotate else 1)] * 3, rel=0.01)


def test_integers_are_rounded(device):
    raw = np.array([[[0, 0]], [[1, 0]]], np.uint8)
    result = vm.deskew(raw, angle_deg=60, pixel_size_um=1, step_um=0.6, skew="x", rotate=False, device=device)
    assert result[1, 0].tolist() == [1, 0, 0]


def test_rotation_stands_a_bead_column_upright(device):
    k, j = np.indices((60, 80))
    y = k * 0.4 + j * 0.104 * np.cos(np.radians(31.8))
    raw = np.exp(-0.5 * (y - 14.04) ** 2)[..., None].astype(np.float32)
    assert set(vm.deskew(raw, **SCAN, device=device)[..., 0].argmax(axis=1)) <= {134, 135, 136}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"angle_deg": 0}, "angle_deg"),
        ({"angle_deg": 90}, "angle_deg"),
        ({"angle_deg": None}, "angle_deg"),
        ({"step_um": None}, "step_um"),
        ({"step_um": -1}, "step_um"),
        ({"step_um": 1e30}, "step_um"),
        ({"pixel_size_um": None}, "pixel_size_um"),
        ({"pixel_size_um": 0}, "pixel_size_um"),
        ({"skew": "z"}, "skew"),
        ({"bin": 50}, "bin"),
        ({"bin": 0}, "bin"),
        ({"fill": np.nan}, "fill"),
        ({"fill": -1}, "fill"),
        ({"crop": (0, 1, 0, 999, 0, 1)}, "crop"),
        ({"crop": (1, 1, 0, 1, 0, 1)}, "crop"),
    ],
)
def test_a_bad_option_is_named(options, named):
    with pytest.raises(vm.ArgumentError, match=named):
        vm.deskew(noise((4, 5, 6), np.uint16), **SCAN | options)


@pytest.mark.parametrize("image", [noise((5, 6)), noise((0, 5, 6)), vm.Image(noise((4, 5, 6)), "TYX")])
def test_what_is_no_volume_is_refused(image):
    with pytest.raises(vm.ArgumentError, match="needs a volume"):
        vm.deskew(image, **SCAN)


def test_the_command(tmp_path):
    raw = noise((20, 30, 40), np.uint16)
    np.save(tmp_path / "raw.npy", raw)
    words = ["--angle-deg", "31.8", "--pixel-size-um", "0.104", "--step-um", "0.4", "--memory", "100K"]
    command("deskew", tmp_path / "raw.npy", tmp_path / "out.npy", *words)
    assert np.array_equal(np.load(tmp_path / "out.npy"), vm.deskew(raw, **SCAN))


def test_an_output_too_large_for_the_disk_is_refused_at_once(tmp_path):
    np.lib.format.open_memmap(tmp_path / "raw.npy", "w+", np.float32, (30000, 1, 30000))
    words = ["--angle-deg", 45, "--pixel-size-um", 0.1, "--step-um", 9, "--rotate=false"]
    done = command("deskew", tmp_path / "raw.npy", tmp_path / "out.npy", *words, status=1, timeout=20)
    assert re.search(r"needs [\d.]+ ?[TP]", done.stderr)
    assert [path.name for path in tmp_path.iterdir()] == ["raw.npy"]
