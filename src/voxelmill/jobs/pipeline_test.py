"""Recipes, Pipeline and `voxelmill run`."""

import json
import pickle

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import voxelmill as vm
from support.machine import command
from support.samples import assert_close, noise

STACK = noise((4, 37, 53), np.uint16)
RECIPE = """version = 1

[[step]]
op = "convert"
dtype = "float32"

[[step]]
op = "gaussian"
sigma = 1.5

[output]
compression = "deflate"
"""
EXACT = ndimage.gaussian_filter(STACK.astype(float), (0, 1.5, 1.5), mode="nearest")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.toml").write_text(RECIPE)
    np.save("in.npy", STACK)
    return tmp_path


def test_a_chain_in_memory_and_between_files(device):
    pipeline = vm.Pipeline().then("convert", dtype=np.float32).then("gaussian", sigma=1.5)
    result = pipeline(STACK, device=device)
    assert_close(result, EXACT, np.float32)
    pickle.loads(pickle.dumps(pipeline)).run("in.npy", "out.npy", device=device, memory="40K")
    np.testing.assert_array_equal(np.load("out.npy"), result)
    np.testing.assert_array_equal(pipeline.open("in.npy", device=device)[2, 5:20], result[2, 5:20])


def test_a_step_is_checked_when_it_is_added():
    with pytest.raises(vm.ArgumentError, match="nearest is 'gaussian'"):
        vm.Pipeline().then("gausian")
    with pytest.raises(vm.ArgumentError, match="sigma"):
        vm.Pipeline().then("gaussian", sigma=-1)
    with pytest.raises(vm.ArgumentError, match=r"step 2 \(gaussian\)"):
        vm.Pipeline().then("convert").then("gaussian", sigma=1, volume=True)(STACK[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_recipes_as_people_save_them(folder, encoding):
    (folder / "r.toml").write_text(RECIPE.replace("1.5", "1.5  # µm"), encoding, newline="\r\n")
    command("run", "r.toml", "in.npy", "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert_close(file.asarray(), EXACT, np.float32)
        assert file.pages[0].software.endswith(": convert dtype=float32 | gaussian sigma=1.5")
        assert file.pages[0].compression == 8
    np.testing.assert_array_equal(vm.Pipeline.load("r.toml")(STACK), tifffile.imread("out.tif"))


@pytest.mark.parametrize(
    ("changes", "causes"),
    [
        ({"gaussian": "gausian"}, ["line 8", "'gaussian'"]),
        ({"sigma": "sigam", '"float32"': '"flaot32"'}, ["line 9", "'sigma'", "line 5", "float32"]),
        ({"1.5": "-2"}, ["line 9", "sigma"]),
        ({"1.5": "1,5"}, ["line 9", "decimal point"]),
        ({'"convert"': "“convert”"}, ["line 4", "straight quotes"]),
        ({"[[step]]": "[[steps]]"}, ["line 3", "'step'"]),
        ({'op = "convert"': ""}, ["line 3", "no operation"]),
        ({"compression": "compresion"}, ["line 12", "'compression'"]),
        ({'compression = "deflate"': "overwrite = true"}, ["line 12", "--overwrite"]),
        ({"version = 1": "version = 2"}, ["line 1", "version 1"]),
        ({"sigma": "a." * 9000 + "a"}, ["line 9", "too deeply"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistakes_are_found_before_any_work(folder, changes, causes):
    text = RECIPE
    for old, new in changes.items():
        text = text.replace(old, new)
    (folder / "r.toml").write_text(text)
    message = command("run", "r.toml", "absent.npy", "out.tif", status=2).stderr
    assert all(cause in message for cause in causes), message


def test_dry_run(folder):
    words = ["run", "r.toml", "in.npy", "out.zarr", "--dry-run", "--memory", "1M"]
    plan = json.loads(command(*words, "--json").stdout)
    assert [(step["step"], step["dtype"]) for step in plan["steps"]] == [
        ("input", "uint16"),
        ("convert", "float32"),
        ("gaussian", "float32"),
    ]
    assert plan["bytes"] == 4 * STACK.size <= plan["memory_bytes"] <= 2**20
    assert "4x37x53" in command(*words).stdout
    assert "cannot hold" in command("run", "r.toml", "in.npy", "out/f##.png", "--dry-run", status=2).stderr
    assert sorted(path.name for path in folder.iterdir()) == ["in.npy", "r.toml"]


def test_one_bad_file_stops_no_other_and_a_rerun_skips(folder):
    (folder / "bad.npy").write_bytes((folder / "in.npy").read_bytes()[:-1])
    words = ["run", "r.toml", "bad.npy", "in.npy", "results/{name}.tif"]
    assert "1 done, 0 skipped, 1 failed: bad.npy" in command(*words, status=1).stderr
    first = (folder / "results/in.tif").stat().st_ino
    np.save("bad.npy", STACK)
    assert "1 done, 1 skipped, 0 failed" in command(*words).stderr
    assert (folder / "results/in.tif").stat().st_ino == first
    assert_close(tifffile.imread("results/bad.tif"), EXACT, np.float32)
    command(*words[:-1], "plain")
    assert sorted(path.name for path in (folder / "plain").iterdir()) == ["bad.npy", "in.npy"]


def test_results_may_not_collide():
    tifffile.imwrite("in.tif", STACK[0])
    assert "also uses" in command("run", "r.toml", "in.npy", "in.tif", "{name}.tif", "--overwrite", status=2).stderr
    assert "cannot all go" in command("run", "r.toml", "in.npy", "in.tif", "a.tif", status=2).stderr


def test_the_limit_on_steps(folder):
    (folder / "r.toml").write_text('[[step]]\nop = "invert"\n' * 256)
    command("run", "r.toml", "in.npy", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), STACK)
    with pytest.raises(vm.ArgumentError, match="at most 256 steps"):
        vm.Pipeline.load("r.toml").then("invert")
    (folder / "r.toml").write_text('[[step]]\nop = "invert"\n' * 50_000)
    assert "the limit is 256" in command("run", "r.toml", "in.npy", "long.npy", status=2).stderr


@pytest.mark.parametrize("memory", [None, "1000T"])
def test_a_plan_beyond_the_host_is_refused_before_work(folder, memory):
    frame = np.broadcast_to(np.float32(1), (2**20, 2**20))
    with pytest.raises(vm.OutOfMemoryError, match="but the host allows"):
        vm.Pipeline().then("warp", matrix=np.eye(3), shape=(8, 8)).run(frame, "out.npy", device="cpu", memory=memory)
    assert not (folder / "out.npy").exists()
