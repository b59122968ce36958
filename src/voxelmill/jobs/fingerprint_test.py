"""A batch skips only what the same work has made, side files included."""

import os
import shutil
import time

import h5py
import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
from support.machine import command
from support.samples import noise

STACK, OTHER = (noise((3, 20, 24), np.uint8, seed) for seed in range(2))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    vm.write("scan/", STACK)
    vm.write("limit.tif", OTHER[0])
    recipe('op = "minimum"\nother = "limit.tif"')
    return tmp_path / "project"


def recipe(step):
    with open("r.toml", "w") as file:
        file.write(f"[[step]]\n{step}\n")


def batch(*inputs, to="out/{name}.npy", status=0):
    time.sleep(0.01)  # A file's time moves in ticks.
    return command("run", "r.toml", *(inputs or ["scan"]), to, status=status).stderr


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".h5", ".zarr", ".npy", ".mrc", "/", "/f##.png", "/f##.jpg"])
def test_every_format_holds_the_fingerprint(ending):
    assert "1 done" in batch(to="out/{name}" + ending)
    assert "1 skipped" in batch(to="out/{name}" + ending)


def test_any_change_is_made_again():
    batch()
    vm.write("scan/frame_0001.tif", OTHER[1], overwrite=True)
    stack = np.stack([STACK[0], OTHER[1], STACK[2]])
    batch()
    np.testing.assert_array_equal(np.load("out/scan.npy"), np.minimum(stack, OTHER[0]))
    vm.write("limit.tif", OTHER[2], overwrite=True)
    batch()
    np.testing.assert_array_equal(np.load("out/scan.npy"), np.minimum(stack, OTHER[2]))
    recipe('op = "invert"')
    batch()
    os.truncate("out/scan.npy", 500)
    batch()
    np.testing.assert_array_equal(np.load("out/scan.npy"), ~stack)


def test_a_change_in_a_linked_file_or_a_chunk_is_seen():
    vm.write("part.h5", STACK)
    with h5py.File("master.h5", "w") as file:
        file["data"] = h5py.ExternalLink("part.h5", "data")
    for name, data in (("store.zarr", STACK), ("other.zarr", OTHER)):
        vm.write(name, data)
    batch("master.h5", "store.zarr")
    vm.write("part.h5", OTHER, overwrite=True)
    shutil.copyfile("other.zarr/0/0/0/0", "store.zarr/0/0/0/0")
    batch("master.h5", "store.zarr")
    for name in ("out/master.npy", "out/store.npy"):
        np.testing.assert_array_equal(np.load(name), np.minimum(OTHER, OTHER[0]))


def test_the_result_of_something_else_is_refused(folder):
    batch()
    before = (folder / "out/scan.npy").read_bytes()
    shutil.copytree("scan", "day2/scan")
    assert "made from another input" in batch("day2/scan", status=1)
    assert (folder / "out/scan.npy").read_bytes() == before
    np.save("out/scan.npy", STACK)
    assert "no record" in batch(status=1)


def test_a_project_may_move(folder, monkeypatch):
    batch()
    monkeypatch.chdir(folder.rename(folder.with_name("moved")))
    assert "1 skipped" in batch()


def test_side_files_count_toward_finished(folder):
    scene = ndimage.gaussian_filter(noise((80, 80)), 2)
    for name in ("a.npy", "b.npy"):
        np.save(name, [scene[:64, :64], scene[2:66, 1:65]])
    recipe('op = "align"\nmodel = "shift"\ntransforms = "t.json"')
    assert "{name}" in batch("a.npy", "b.npy", status=2)
    recipe('op = "align"\nmodel = "shift"\ntransforms = "{name}.json"')
    batch("a.npy", "b.npy")
    (folder / "a.json").unlink()
    assert "1 done, 1 skipped" in batch("a.npy", "b.npy")
    assert (folder / "a.json").exists()
    # As after a kill between the two renames.
    (folder / ".b.json.0.part").write_text("newer")
    assert "1 done, 1 skipped" in batch("a.npy", "b.npy")
    assert "2 skipped" in batch("a.npy", "b.npy")
    # A file that the batch did not write is not its to replace.
    (folder / "a.csv").write_text("precious")
    recipe('op = "align"\nmodel = "shift"\ntransforms = "{name}.csv"')
    assert "a.csv exists" in batch("a.npy", status=1)
