"""Metadata stays true through operations and files, and operations declare their inputs and results."""

import inspect
import json

import h5py
import numpy as np
import pytest
import tifffile
import zarr

import voxelmill as vm
import voxelmill.dask as vmd
from support.machine import command
from support.samples import noise

ORIGIN = {"Y": 100.0, "X": 200.0}


@pytest.fixture
def movie():
    return vm.Image(
        noise((6, 2, 20, 24), np.uint16),
        "TCYX",
        {"Y": 0.5, "X": 0.25},
        time_step_s=2.5,
        channel_names=["GFP", "a <b> & µ"],
        origin_um=ORIGIN,
        channel_colors=["#00ff00", "#ff00ff"],
    )


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.zarr", "a.h5"])
def test_files_hold_it(tmp_path, movie, name):
    vm.write(tmp_path / name, movie)
    for back in (vm.read(tmp_path / name), vm.open(tmp_path / name)):
        assert (back.time_step_s, back.origin_um) == (2.5, pytest.approx(ORIGIN))
        assert (list(back.channel_names), list(back.channel_colors)) == (movie.channel_names, movie.channel_colors)


def test_other_readers_see_it(tmp_path, movie):
    for name in ("a.tif", "a.ome.tif", "a.zarr"):
        vm.write(tmp_path / name, movie)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.imagej_metadata["finterval"] == 2.5
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["TimeIncrement"], [each["Name"] for each in pixels["Channel"]]) == (2.5, movie.channel_names)
    attributes = zarr.open_group(tmp_path / "a.zarr", mode="r").attrs
    scale, shift = attributes["multiscales"][0]["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([2.5, 1, 0.5, 0.25], [0, 0, 100, 200])
    assert [each["label"] for each in attributes["omero"]["channels"]] == movie.channel_names


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("crop", {"start": (3, 4), "shape": (9, 11)}),
        ("bin", {"factor": (2, 4)}),
        ("gaussian", {"sigma": 0.5}),
        ("pad", {"before": 3}),
        ("resize", {"shape": (40, 48)}),
    ],
)
def test_a_pixel_lies_where_the_metadata_says(name, options):
    places = ORIGIN["X"] + 0.25 * np.arange(24)
    image = vm.Image(np.tile(places, (20, 1)).astype("f4"), "YX", {"Y": 0.5, "X": 0.25}, origin_um=ORIGIN)
    result = getattr(vm, name)(image, **options)
    row, column = (length // 2 for length in result.shape)
    assert result.data[row, column] == pytest.approx(result.origin_um["X"] + column * result.voxel_size_um["X"])


def test_labels_follow_their_axis(movie):
    assert list(vm.flip(movie, along="C").channel_names) == movie.channel_names[::-1]
    assert vm.reduce(movie, along="T").time_step_s is None
    assert not vm.reduce(movie, along="C").channel_names


def test_metadata_that_does_not_fit_is_refused(movie):
    movie.channel_names = ["only one"]
    with pytest.raises(vm.ArgumentError, match="channel_names"):
        vm.gaussian(movie)


@pytest.fixture
def scan(tmp_path):
    angles = np.arange(180.0)
    y, x = np.indices((64, 64)) - 31.5
    disc = 0.02 * (np.hypot(x - 6, y) < 18).astype("f4")
    integrals = vm.project(np.array([disc] * 4), vm.ParallelBeam(angles, 64, center=33.0))
    flat = 3000 + 2000 * np.random.default_rng(0).random((1, 4, 64))
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file["exchange/data"] = (100 + flat * np.exp(-integrals)).astype("f4")
        file["exchange/data_white"] = (100 + flat).astype("f4")
        file["exchange/data_dark"] = np.full((1, 4, 64), 100, "f4")
        file["exchange/theta"] = angles
    return tmp_path / "scan.h5"


def test_a_scan_brings_its_flats_and_angles(scan):
    cropped = vm.crop(vm.read(scan), start=(1, 2), shape=(2, 62))
    vm.write(scan.with_name("cropped.h5"), cropped)
    for source, center in ((vm.open(scan), 33), (cropped, 31), (vm.open(scan.with_name("cropped.h5")), 31)):
        volume = vm.recon(source)
        assert volume.report["center"] == pytest.approx(center, abs=0.2)
        assert volume.data[1, 28:36, 32:42].mean() == pytest.approx(0.02, rel=0.02)


def test_recon_says_where_the_flats_were_lost(scan):
    command("convert", scan, scan.with_name("views.tif"))
    with pytest.raises(vm.ArgumentError, match="flats and darks"):
        vm.recon(vm.open(scan.with_name("views.tif")))


def test_the_command_reports_what_python_does(scan):
    printed = json.loads(command("recon", scan, scan.with_name("out.tif"), "--json").stdout)
    assert printed["center"] == vm.recon(vm.open(scan)).report["center"]


def test_a_second_image_is_read_lazily(tmp_path):
    first, second = noise((5, 30, 41), np.float32), noise((5, 30, 41), np.float32)[::-1]
    np.save(tmp_path / "second.npy", second)
    for other in (vm.open(tmp_path / "second.npy"), tmp_path / "second.npy"):
        np.testing.assert_array_equal(vm.subtract(first, other, memory="40K"), first - second)


def test_the_catalog_is_everywhere():
    listed = command("--help").stdout
    for entry in vm.catalog():
        assert entry["name"].replace("_", "-") in listed
        parameters = inspect.signature(getattr(vm, entry["name"])).parameters
        assert {option["name"] for option in entry["options"]} < set(parameters)
        assert entry["role"] == "measurement" or hasattr(vmd, entry["name"])
    (recon,) = [entry for entry in vm.catalog() if entry["name"] == "recon"]
    (method,) = [option for option in recon["options"] if option["name"] == "method"]
    assert method["choices"] == [entry["name"] for entry in vm.catalog() if entry["role"] in ("analytic", "iterative")]


def test_options_are_keywords():
    with pytest.raises(TypeError):
        vm.gaussian(np.zeros((4, 4), "f4"), 2)


def test_progress_counts_up_and_can_stop():
    data, seen = noise((8, 100, 100), np.float32), []
    vm.gaussian(data, memory="200K", progress=lambda done, total: seen.append((done, total)))
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == (data.nbytes, data.nbytes)
    with pytest.raises(ZeroDivisionError):
        vm.gaussian(data, memory="200K", progress=lambda done, total: 1 / 0)
