"""Each scanner's files are written as its convention has them, from one scan of balls."""

import struct

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import voxelmill as vm
from support.instruments import compound_file
from support.scans import error
from support.tomography import BALLS, ball_depth, ball_scan, orbit

ROWS, BINS, VIEWS, MU = 40, 64, 72, 0.04
TURN = np.arange(VIEWS) * 5.0
GRID = {"size": (24, 40, 40), "pixel_size": 0.2, "unit": "mm", "direction": "given", "stripes": 0}
TRUTH = np.clip(ball_depth(BALLS, GRID["size"]) + 0.5, 0, 1) * MU / 0.2
NIKON = {
    "Name": "rod", "SrcToObject": 18, "SrcToDetector": 24, "DetectorPixelsX": BINS, "DetectorPixelsY": ROWS,
    "DetectorPixelSizeX": 0.2, "DetectorPixelSizeY": 0.2, "Projections": VIEWS, "InitialAngle": 20, "AngularStep": 5,
    "WhiteLevel": 60000, "Units": "mm",
}  # fmt: skip
BRUKER = {
    "Filename Prefix": "rod_", "Number Of Files": VIEWS + 1, "Number of Rows": ROWS, "Number of Columns": BINS,
    "Object to Source (mm)": 18, "Camera to Source (mm)": 24, "Image Pixel Size (um)": 150, "Optical Axis (line)": 22.5,
    "Rotation Step (deg)": "5.000", "Rotation Direction": "CC", "Depth (bits)": 16, "Data Directory": "D:\\Müller",
}  # fmt: skip
WAYGATE = {
    "Geometry": {"FDD": 24, "FOD": 18, "VoxelSizeX": "0,15", "cx": 31.5, "cy": 22.5},
    "CT": {"NumberImages": VIEWS, "RotationSector": 360},
    "CalibValue": {"NumberImages": 18},
    "Image": {"DimX": BINS, "DimY": ROWS, "FreeRay": 9000},
}


def counts(angles, white, faced_row=19.5, row_aspect=1, **pose):
    beam = orbit(angles, ROWS, BINS, (90, 30), **pose)
    detector = beam.detector + (19.5 - faced_row) * beam.v
    beam = vm.VectorBeam(rows=ROWS, bins=BINS, source=beam.source, detector=detector, u=beam.u, v=row_aspect * beam.v)
    return np.uint16(np.rint(white * np.exp(-MU * ball_scan(BALLS, beam))))


def saved(path, sections, frames, name, first=1):
    lines = [
        line for title, keys in sections.items() for line in (f"[{title}]", *(f"{k}={v}" for k, v in keys.items()))
    ]
    path.write_bytes("\r\n".join(lines).encode("latin-1"))
    for number, frame in enumerate(frames, first):
        tifffile.imwrite(path.parent / name.format(number), frame)
    return path


def nikon(folder, frames, **keys):
    return saved(folder / "rod.xtekct", {"XTekCT": NIKON | keys, "Xrays": {"XraykV": 90}}, frames, "rod_{:04}.tif")


def assert_balls(path, limit=0.05, **options):
    volume = vm.recon(vm.open(path), **GRID | options)
    assert volume.voxel_size_um["X"] == pytest.approx(200)
    assert error(volume.data, TRUTH, 1) < limit
    return volume.report


def test_nikon_needs_no_option(tmp_path):
    path = nikon(tmp_path, counts(-TURN - 20, 60000, aside=2.4))
    assert assert_balls(path)["center"] == pytest.approx(31.5 - 2.4, abs=0.1)
    volume = vm.recon(vm.open(path))
    assert (volume.report["direction"], volume.voxel_size_um["X"]) == ("given", pytest.approx(150))


@pytest.mark.parametrize("name", ["rod.ang", "rod_ctdata.txt"])
def test_nikon_s_lists_of_angles(tmp_path, name):
    angles = np.r_[TURN + 70, 430]
    head = (
        "Proj: Angle\n"
        if name == "rod.ang"
        else "Projections\tExposure(ms)\n72\t500\nProjection\tAngle(deg)\tTime(s)\n"
    )
    line = "{0}: {1:.3f}\n" if name == "rod.ang" else "{0}\t{1:.3f}\t{0}.5\n"
    (tmp_path / name).write_text(head + "".join(line.format(*entry) for entry in enumerate(angles, 1)))
    assert_balls(nikon(tmp_path, counts(-angles, 60000)))


def test_nikon_s_offsets_roll_tilt_and_oblong_pixels(tmp_path):
    """Under 180° there are no opposite views, so all of it must come from the file."""
    angles, keys = TURN * 0.4, {"ObjectOffsetX": 0.3, "ObjectRoll": 3, "ObjectTilt": 1.5, "DetectorOffsetY": 0.4}
    beam = orbit(-angles - 20, ROWS, BINS, (90, 30), elevation=-1.5, turn=(0, -3, 0))
    beam = vm.VectorBeam(
        rows=ROWS,
        bins=BINS,
        source=beam.source,
        detector=beam.detector - 2 * beam.u - 2 * beam.v,
        u=beam.u,
        v=1.25 * beam.v,
    )
    views = MU * ball_scan(BALLS, beam)
    path = nikon(tmp_path, np.uint16(np.rint(60000 * np.exp(-views))), AngularStep=2, DetectorPixelSizeY=0.25, **keys)
    with pytest.warns(vm.VoxelmillWarning, match="too little for fbp"):
        volume = vm.recon(vm.open(path), **GRID)
    assert volume.report["center"] == pytest.approx(33.5)
    assert (
        error(volume.data, vm.fbp(views, beam, size=GRID["size"]) / 0.2, 1) < 0.04
    )  # any one sign wrong gives over 0.12


@pytest.mark.parametrize(("direction", "files"), [("CC", VIEWS + 1), ("CW", VIEWS)])
def test_bruker(tmp_path, direction, files):
    frames = counts(np.arange(files) * (5 if direction == "CC" else -5), 58000, 22.5)
    sections = {"System": {"Scanner": "SkyScan1272"}, "Acquisition": BRUKER | {"Rotation Direction": direction}}
    tifffile.imwrite(tmp_path / "rod_arc.tif", frames[0, :3])
    assert assert_balls(saved(tmp_path / "rod_.log", sections, frames, "rod_{:08}.tif", 0))["center_row"] == 22.5


def test_waygate_s_faced_row_follows_a_crop_and_a_flip(tmp_path):
    path = saved(tmp_path / "rod 2.pca", WAYGATE, counts(TURN, 9000, 22.5), "rod 2{:05}.tif")
    assert_balls(path)
    cropped = vm.crop(vm.read(path), start=(3, 0), shape=(36, BINS))
    assert vm.recon(cropped, slices="3").report["center_row"] == 19.5
    assert vm.recon(cropped, slices="3", flip="Y", bin=2).report["center_row"] == 35 - 19.5


def txrm(path, frames, shifts, folders):
    whole = {"ImageWidth": BINS, "ImageHeight": ROWS, "NoOfImages": VIEWS, "DataType": 5, "XrayGeometry": 1}
    lists = {"PixelSize": [150], "Angles": TURN - 180, "StoRADistance": [-18] * VIEWS, "DtoRADistance": [6] * VIEWS}
    info = {name: struct.pack("<I", value) for name, value in whole.items()}
    info |= {name: np.float32(values).tobytes() for name, values in lists.items()}
    images = {f"Image{number}": frame.tobytes() for number, frame in enumerate(frames, 1)}
    moves = {"X-Shifts": np.float32(shifts[:, 1]).tobytes(), "Y-Shifts": np.float32(shifts[:, 0]).tobytes()}
    path.write_bytes(compound_file({"ImageInfo": info, "ImageData1": images, "Alignment": moves} | folders))
    return path


@pytest.mark.parametrize("several", [False, True])
def test_zeiss(tmp_path, several):
    shifts = np.random.default_rng(0).permuted(np.tile([-2, -1, 0, 0, 1, 2], (2, VIEWS // 6)), axis=1).T
    flat = np.float32(np.linspace(0.5, 1, BINS) * np.ones((ROWS, 1)))
    views = [
        ndimage.shift(view, -shift, order=0, mode="nearest")
        for view, shift in zip(counts(180 - TURN, 30000), shifts, strict=True)
    ]
    images = dict.fromkeys(["Image1", "Image2"] if several else ["Image"], (30000 * flat).tobytes())
    folders = {"MultiReferenceData" if several else "ReferenceData": images | {"DataType": struct.pack("<I", 10)}}
    assert_balls(txrm(tmp_path / "rod.txrm", np.uint16(flat * views), shifts, folders))


def test_a_flat_may_be_one_number():
    frames, options = counts(TURN, 9000), {"arc": 360, "slices": "20", "center": 31.5}
    exact = vm.recon(frames, flat=np.full((ROWS, BINS), 9100.0), dark=np.full((ROWS, BINS), 100.0), **options)
    assert np.array_equal(vm.recon(frames, flat=9100, dark=100, **options), exact)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"SrcToObject": ""}, r"lacks the key 'SrcToObject' under \[XTekCT\]"),
        ({"WhiteLevel": "bright"}, "WhiteLevel=bright; it must be a number"),
        ({"DetectorPixelSizeX": 0}, "DetectorPixelSizeX=0; it must be above 0"),
        ({"SrcToDetector": 5}, "before the sample"),
        ({"DetectorPixelsX": 65}, "DetectorPixelsX=65, but its views are 40x64"),
        ({"Projections": 5}, r"counts 5 projections, but .*rod_0004\.tif is missing"),
    ],
)
def test_bad_settings_are_named(tmp_path, keys, words):
    with pytest.raises(vm.Error, match=words):
        vm.open(nikon(tmp_path, np.ones((3, ROWS, BINS), np.uint16), **{"Projections": 3} | keys))


def test_a_scan_that_was_cut_short_can_be_salvaged(tmp_path):
    with pytest.warns(vm.VoxelmillWarning, match="only the 3 before it"):
        scan = vm.read(nikon(tmp_path, np.ones((3, ROWS, BINS), np.uint16)), salvage=True)
    assert scan.scan["angles"] == [20, 25, 30]


def test_another_log_is_no_scan(tmp_path):
    (tmp_path / "build.log").write_text("compiling\n")
    with pytest.raises(vm.FormatError, match="no log of a Bruker scan"):
        vm.open(tmp_path / "build.log")
