import base64
import csv
import json
import os
import re

import cv2
import numpy as np
import pytest
import tifffile
from scipy import ndimage

import voxelmill as vm
from support.deformations import deformed, smooth_field
from support.machine import command
from support.scenes import motion, texture, view

# Version 1 of each format, as it was released. These texts must open in every later version.
VERSION_1 = {
    "json": """{"format": "voxelmill-transforms", "version": 1, "axis": "T", "frame_shape": [20, 30],
        "canvas_shape": [18, 27], "origin": [2.0, 1.0], "frames": [{"inliers": 40, "method": "sift+pixels", "ok": true,
        "matrix": [[1, 0, 0.5], [0, 1, -2.25], [0, 0, 1]], "reason": "", "residual_px": null,
        "uncertainty_px": 0.125}]}""",
    "csv": "frame,m00,m01,m02,m10,m11,m12,m20,m21,m22,ok,method,inliers,residual_px,uncertainty_px,reason,"
    "axis,rows,columns,canvas_rows,canvas_columns,origin_x,origin_y,version\n"
    '0,1,0,0.5,0,1,-2.25,0,0,1,1,"sift+pixels",40,,0.125,"","T",20,30,18,27,2,1,1\n',
}
# One frame with planes and a field of 2x2 nodes; and one volume.
NODES = np.float32([[[[0, 1], [2, 3]]], [[[0, 0], [-1, -1]]], [[[0.5, 0.5], [0.5, np.inf]]]])
VERSION_2 = {
    "json": """{"format": "voxelmill-transforms", "version": 2, "axis": "T", "frame_shape": [5, 9],
        "canvas_shape": [5, 9], "origin": [0.0, 0.0], "planes": 6, "canvas_planes": 5, "origin_z": 1.0, "frames": [
        {"matrix": [[1, 0, 0.5], [0, 1, 0], [0, 0, 1]], "ok": true, "reason": "", "method": "sift+pixels+elastic",
        "inliers": 40, "residual_px": 0.5, "uncertainty_px": 0.5, "shift_z": -0.25, "field_shape": [3, 1, 2, 2],
        "field_first": [0, 0, 0], "field_spacing": [8, 4, 1],
        "field": "AAAAAAAAgD8AAABAAABAQAAAAAAAAAAAAACAvwAAgL8AAAA/AAAAPwAAAD8AAIB/"}]}""",
    "csv": "frame,m00,m01,m02,m03,m10,m11,m12,m13,m20,m21,m22,m23,m30,m31,m32,m33,ok,method,inliers,residual_px,"
    "uncertainty_px,reason,axis,rows,columns,canvas_rows,canvas_columns,origin_x,origin_y,version,shift_z,planes,"
    "canvas_planes,origin_z\n"
    '0,1,0,0.25,2,0,1,0,3,0,0,1,4,0,0,0,1,1,"correlation+pixels",0,,0.125,"","T",5,9,5,9,0,0,2,0,6,6,0\n',
}
SAVED = {
    "json": VERSION_1["json"].encode(),
    "json, UTF-16": VERSION_1["json"].encode("utf-16"),
    "csv": VERSION_1["csv"].encode(),
    "csv from a spreadsheet": VERSION_1["csv"]
    .replace(",", ";")
    .replace(".", ",")
    .replace('"', "")
    .replace("\n", "\r\n")
    .encode("utf-8-sig"),
    "csv with tabs and a comment": ("# run 7\n" + VERSION_1["csv"].replace(",", "\t") + "\n").encode("utf-16"),
}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stack():
    scene = texture((300, 330))
    frames = np.array(
        [60000 * view(scene, motion(3.1 * i, -2 * i, i)).clip(0, 1) * (i != 2) for i in range(4)], np.uint16
    )
    tifffile.imwrite("in.tif", frames, imagej=True, resolution=(4, 4), metadata={"axes": "TYX", "unit": "um"})
    return frames


@pytest.mark.parametrize("name", SAVED)
def test_version_1_opens_whole(name, tmp_path):
    (tmp_path / "saved").write_bytes(SAVED[name])
    found = vm.read_transforms("saved")
    assert vars(found) == {"frame_shape": (20, 30), "canvas_shape": (18, 27), "origin": (2, 1), "axis": "T"}
    assert found[0].matrix.tolist() == [[1, 0, 0.5], [0, 1, -2.25], [0, 0, 1]]
    assert (found[0].ok, found[0].method, found[0].inliers, found[0].uncertainty_px) == (True, "sift+pixels", 40, 0.125)


def test_version_2_opens_whole(tmp_path):
    (tmp_path / "a").write_text(VERSION_2["json"])
    (tmp_path / "b").write_text(VERSION_2["csv"])
    (bent,), (turned,) = vm.read_transforms("a"), vm.read_transforms("b")
    assert np.array_equal(bent.field.nodes, NODES)
    assert (bent.displacement().shape, bent.displacement()[:, 0, 4, 8].tolist()) == ((3, 5, 5, 9), [0.75, -1, 3.5])
    assert (bent.uncertainty_map()[0, 0, 0], bent.uncertainty_map()[0, 4, 8]) == (0.5, np.inf)
    assert vm.transform_points([1, 1, 4], turned).tolist() == [4, 4, 8]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERSION_1["json"].replace('"version": 1', '"version": 3'), "version is 3"),
        (VERSION_1["json"][:-9], "not whole JSON"),
        (VERSION_1["json"].replace("[0, 0, 1]", "[0, 0]"), "frame 0"),
        (VERSION_1["csv"].replace("-2.25", "x"), "line 2 .* 'm12'"),
        (VERSION_1["csv"].replace("\n0,", "\n3,"), "should be frame 0"),
        ("", "no frames"),
        (VERSION_2["json"].replace("[3, 1, 2, 2]", "[3, 1, 2, 3]"), "field of frame 0 is missing, or not of its shape"),
        (VERSION_2["json"].replace("[3, 1, 2, 2]", "[4, 1, 1, 3]"), "field of frame 0 is no finite one of 2"),
        (VERSION_2["json"].replace("[8, 4, 1]", "[8, 0, 1]"), "field of frame 0"),
        (VERSION_2["json"].replace('"planes": 6,', ""), "how many"),
        (VERSION_2["csv"].replace("0,0,0,1,1", "0,1,0,1,1"), "no invertible 4x4"),
    ],
)
def test_a_damaged_file_is_named(text, cause, tmp_path):
    (tmp_path / "saved").write_text(text)
    with pytest.raises(vm.FormatError, match=cause):
        vm.read_transforms("saved")


def test_text_stays_text_in_a_spreadsheet():
    vm.write_transforms("t.csv", vm.Alignment([vm.Registration(np.eye(3), False, '=1+1, "so"')], (4, 4)))
    with open("t.csv", newline="") as file:
        assert next(csv.DictReader(file))["reason"] == '\'=1+1, "so"'
    assert vm.read_transforms("t.csv")[0].reason == '=1+1, "so"'


@pytest.mark.parametrize("name", ["t.json", "t.csv"])
def test_warp_repeats_what_align_did(stack, name):
    done = command("align", "in.tif", "aligned.tif", "--canvas", "crop", "--transforms", name)
    assert "1 of 4 frames could not be aligned" in done.stderr
    command("warp", "in.tif", "again.tif", "--transforms", name, "--interpolation", "cubic")
    assert np.array_equal(tifffile.imread("again.tif"), tifffile.imread("aligned.tif"))
    assert vm.read("again.tif").voxel_size_um["X"] == pytest.approx(0.25)
    with pytest.raises(vm.ArgumentError, match="for 4 frames of 160x192, but the image has 3"):
        vm.warp(stack[:3], transforms=name)


def test_a_reference_file(stack):
    np.save("third.npy", stack[3])
    result = json.loads(command("align", "in.tif", "out.tif", "--reference", "third.npy", "--json").stdout)
    assert np.allclose(result["alignment"]["frames"][3]["matrix"], np.eye(3), atol=1e-3)


def test_strict_leaves_nothing(stack):
    message = command(
        "align", "in.tif", "out.tif", "--strict", "--transforms", "t.json", "--report", "r.html", status=1
    ).stderr
    assert ("frame 2" in message, os.listdir()) == (True, ["in.tif"])


def test_the_report_stands_alone_and_shows_names_as_text(stack, tmp_path):
    os.rename("in.tif", name := "<img src=x onerror=alert(1)>&.tif")
    command("align", name, "out.tif", "--report", "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "&#60;img src=x onerror=alert(1)&#62;&#38;.tif" in page
    assert "<tr><td>2<td>the frame is blank" in page
    pictures = re.findall(r'<img [^>]*src="data:image/png;base64,([^"]*)"', page)
    assert page.count("<img") == len(pictures)
    before, after = (
        cv2.imdecode(np.frombuffer(base64.b64decode(text), np.uint8), 0)[30:-30, 30:-30] for text in pictures[-2:]
    )
    assert after.std() > 1.2 * before.std()


@pytest.fixture
def volumes():
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(16, 40, 44)), 1.5)
    fields = [i * (smooth_field(scene.shape, 0.3, 12, i) + 0.8) for i in range(3)]
    image = vm.Image(np.float32([deformed(scene, field) for field in fields]), "TZYX", {"Z": 1, "Y": 0.5, "X": 0.5})
    vm.write("in.ome.tif", image)
    return image


@pytest.mark.parametrize(
    ("options", "name"),
    [("", "t.csv"), ("--volume", "t.csv"), ("--model elastic", "t.json"), ("--model elastic --volume", "t.json")],
)
def test_every_kind_is_saved_repeated_and_undone(volumes, options, name):
    command(
        "align",
        "in.ome.tif",
        "a.ome.tif",
        "--canvas",
        "expand",
        "--transforms",
        name,
        "--report",
        "r.html",
        *options.split(),
    )
    aligned = vm.read("a.ome.tif")
    assert np.array_equal(vm.warp(volumes, transforms=name, interpolation="cubic").data, aligned.data)
    command("warp", "a.ome.tif", "back.ome.tif", "--transforms", name, "--inverse", "--interpolation", "cubic")
    errors = (vm.read("back.ome.tif").data - volumes.data)[:, 3:-3, 3:-3, 3:-3]
    assert errors.std() < 0.03 * volumes.data.std()
    with pytest.raises(vm.ArgumentError, match="3 frames of 16x40x44, but the image has 3 of 16x40x40"):
        vm.warp(volumes.data[..., :40], transforms=name)


def test_a_table_is_refused_for_fields_before_any_work(stack):
    assert (
        ".json" in command("align", "in.tif", "a.tif", "--model", "elastic", "--transforms", "t.csv", status=2).stderr
    )
    assert os.listdir() == ["in.tif"]


def itk_displacements(path, shape, spacing):
    """What ITK makes of a MetaImage at the pixels of an image, in pixels and in the array's order of axes."""
    header, values = path.read_bytes().split(b"ElementDataFile = LOCAL\n")
    facts = dict(line.split(" = ") for line in header.decode().splitlines())
    first, step, size = (np.array(facts[key].split(), float)[::-1] for key in ("Offset", "ElementSpacing", "DimSize"))
    vectors = np.frombuffer(values, "<f8").reshape(*size.astype(int), -1)[..., ::-1] / spacing
    places = ((np.indices(shape).T * spacing - first) / step).T
    return np.array(
        [ndimage.map_coordinates(part, places, order=1, cval=np.nan) for part in np.moveaxis(vectors, -1, 0)]
    )


@pytest.mark.parametrize("model", ["affine", "elastic"])
def test_the_field_for_itk(volumes, model, tmp_path):
    pair = [vm.Image(volume, "ZYX", volumes.voxel_size_um) for volume in volumes.data[:2]]
    found = vm.register(*pair, model=model, volume=True, itk="volume.mha")
    assert np.allclose(
        itk_displacements(tmp_path / "volume.mha", (16, 40, 44), (1, 0.5, 0.5)), found.displacement(), atol=1e-5
    )
    found = vm.align(volumes.data[:, 8], model=model, canvas="expand", max_uncertainty_px=9)[1][1]
    found.write_itk("plane.mha", voxel_size=(2, 3))
    assert np.allclose(
        itk_displacements(tmp_path / "plane.mha", found.trusted().shape, (2, 3)), found.displacement(), atol=1e-5
    )


@pytest.mark.parametrize("options", [{}, {"volume": True, "model": "elastic"}])
def test_stored_volumes_are_aligned_as_held_ones_are(volumes, options):
    stored, frames = vm.align(vm.open("in.ome.tif"), **options)
    assert np.array_equal(stored.data, vm.align(volumes, **options)[0].data)
    assert np.array_equal(frames.apply(volumes, memory="300K").data, stored.data)
