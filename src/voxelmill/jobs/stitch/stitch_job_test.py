"""Mosaics in files, through the command, recipes and Dask."""

import json

import dask.array as da
import numpy as np
import pytest
import tifffile

import voxelmill as vm
import voxelmill.dask as vmd
from support.machine import command
from support.mosaics import errors, mosaic


@pytest.fixture(scope="module")
def six():
    return mosaic((2, 3))


def listed(folder, tiles, stage, order):
    """As Fiji writes it, with names from which no order follows."""
    folder.mkdir()
    text = "# Define the number of dimensions we are working on\ndim = 2\n\n# Define the image coordinates\n"
    for i in order:
        tifffile.imwrite(folder / f"a b_{i + 8}.tif", tiles[i])
        text += f"a b_{i + 8}.tif; ; ({stage[i, 1]}, {stage[i, 0]})\n"
    return text


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_tile_configuration_is_an_input(six, tmp_path, encoding, newline):
    tiles, stage, places = six
    order, path = [3, 0, 5, 1, 4, 2], tmp_path / "raw/TileConfiguration.txt"
    path.write_text(listed(path.parent, tiles, stage, order), encoding, newline=newline)
    found = json.loads(command("stitch", path, tmp_path / "out.zarr", "--json").stdout)
    assert errors(found["positions_px"], places[order]).max() < 0.1
    np.testing.assert_array_equal(vm.read(tmp_path / "out.zarr").data, vm.stitch(vm.read(path))[0].data)


def test_positions_are_matched_by_name_saved_and_used_again(six, tmp_path):
    tiles, stage, places = six
    (tmp_path / "given.txt").write_text(listed(tmp_path / "raw", tiles, stage, [3, 0, 5, 1, 4, 2]))
    words = "raw", "one.tif", "--positions", "given.txt", "--save-positions", "found.txt", "--json"
    found = json.loads(command("stitch", *words, cwd=tmp_path).stdout)
    assert errors(found["positions_px"], places).max() < 0.1
    assert found["stage_correction"] == ""
    command("stitch", "found.txt", "two.tif", "--no-refine", cwd=tmp_path)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "two.tif"), tifffile.imread(tmp_path / "one.tif"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b_8.tif; ; (0.0", "b_8.tif; ; (zero", "line 5: expected 'name; ; (x, y)'"),
        ("dim = 2", "dim = 3", "(x, y, z)"),
        ("a b_9.tif; ;", "other.tif; ;", "does not list the tile a b_9.tif"),
        ("a b_9.tif; ;", "# ", "lists 5 tiles, but there are 6"),
    ],
)
def test_a_faulty_list_is_refused(six, tmp_path, old, new, message):
    (tmp_path / "given.txt").write_text(listed(tmp_path / "raw", *six[:2], range(6)).replace(old, new))
    status = 1 if "(x" in message else 2
    assert message in command("stitch", "raw", "o.tif", "--positions", "given.txt", cwd=tmp_path, status=status).stderr


def test_each_files_own_position_in_a_recipe(six, tmp_path):
    tiles, stage, places = six
    (tmp_path / "raw").mkdir()
    for i, (tile, (y, x)) in enumerate(zip(tiles, stage / 2 + 900, strict=True)):
        image = vm.Image(tile, "YX", {"Y": 0.5, "X": 0.5}, origin_um={"Y": y, "X": x})
        vm.write(tmp_path / f"raw/tile_{i}.ome.tif", image)
    (tmp_path / "recipe.toml").write_text('[[step]]\nop = "bin"\nfactor = 1\n[[step]]\nop = "stitch"\n')
    found = json.loads(command("run", "recipe.toml", "raw", "out.zarr", "--json", cwd=tmp_path).stdout)
    assert errors(found["positions_px"], places).max() < 0.1
    assert found["origin_um"]["X"] == pytest.approx(900 - found["positions_px"][0][1] / 2)


def test_a_batch_runs_again_if_a_listed_tile_has_changed(six, tmp_path):
    tiles, stage, _ = six
    (tmp_path / "raw/list.txt").write_text(listed(tmp_path / "raw", tiles, stage, range(6)))
    (tmp_path / "recipe.toml").write_text('[[step]]\nop = "stitch"\n')
    words = "run", "recipe.toml", "raw/list.txt", "{name}.tif"
    assert ["1 done" in command(*words, cwd=tmp_path).stderr for _ in range(2)] == [True, False]
    tifffile.imwrite(tmp_path / "raw/a b_9.tif", tiles[1] + 1)
    assert "1 done" in command(*words, cwd=tmp_path).stderr


def test_dask_gives_the_same_mosaic(six):
    tiles, stage, _ = six
    shaded = np.uint16(tiles * np.linspace(0.8, 1.2, 110))
    image = vm.Image(np.stack([shaded, tiles], 1), "MCYX", {"Y": 2, "X": 2}, channel_names=["a", "b"])
    want, placed = vm.stitch(image, positions_px=stage, dtype="float32")
    image.data = da.from_array(image.data, (1, 1, 50, -1))
    lazy, found = vmd.stitch(image, positions_px=stage, dtype="float32", chunks=(1, 70, 100))
    assert placed.shading is not None
    np.testing.assert_array_equal(found.positions_px, placed.positions_px)
    np.testing.assert_allclose(lazy.data.compute(), want.data, rtol=1e-5)
    assert (lazy.axes, lazy.origin_um, lazy.channel_names) == (want.axes, want.origin_um, want.channel_names)
