import base64
import csv
import json
import os
import re

import cv2
import numpy as np
import pytest
import tifffile

import voxelmill as vm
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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERSION_1["json"].replace('"version": 1', '"version": 3'), "version is 3"),
        (VERSION_1["json"][:-9], "not whole JSON"),
        (VERSION_1["json"].replace("[0, 0, 1]", "[0, 0]"), "frame 0"),
        (VERSION_1["csv"].replace("-2.25", "x"), "line 2 .* 'm12'"),
        (VERSION_1["csv"].replace("\n0,", "\n3,"), "should be frame 0"),
        ("", "no frames"),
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
