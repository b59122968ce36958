"""Nothing is lost: an output appears whole or not at all, and replaces only what it may."""

import resource
import signal
import subprocess
import time

import numpy as np
import pytest

import voxelmill as vm
from support.machine import command
from support.samples import noise

STACK = noise((8, 256, 256), np.uint16)
OUTPUTS = ["a.tif", "a.h5", "a.zarr", "a.npy", "a.mrc", "a/f##.tif"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def readable(name):
    return name.split("/")[0]


@pytest.mark.parametrize("name", OUTPUTS)
def test_input_and_output_may_be_the_same(folder, name):
    vm.write(name, STACK)
    before = snapshot(folder)
    assert "--overwrite" in command("gaussian", readable(name), name, "--sigma", 1, status=1).stderr
    assert snapshot(folder) == before
    command("gaussian", readable(name), name, "--sigma", 1, "--overwrite")
    np.testing.assert_array_equal(vm.read(readable(name)).data, vm.gaussian(STACK, sigma=1))
    assert [path.name for path in folder.iterdir()] == [readable(name)]


@pytest.mark.parametrize("compression", ["none", "deflate"])
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_failed_write_leaves_everything(folder, name, compression):
    np.save("in.npy", STACK)
    vm.write(name, STACK[:2, :9])
    before = snapshot(folder)
    done = command(
        *("convert", "in.npy", name, "--overwrite", "--compression", compression),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert "cannot write" in done.stderr
    assert "File too large" in done.stderr
    assert snapshot(folder) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("name", ["a.h5", "a.zarr"])
def test_a_stopped_run_leaves_the_earlier_output(folder, name, stop):
    np.lib.format.open_memmap("in.npy", "w+", "u1", (200, 1024, 1024))
    vm.write(name, STACK)
    words = ["voxelmill", "gaussian", "in.npy", name, "--sigma", "30", "--overwrite", "--device", "cpu"]
    process = subprocess.Popen(words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not list(folder.glob(".*.part")) and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(stop)
    assert process.wait(30) == -stop
    np.testing.assert_array_equal(vm.read(name).data, STACK)
    if stop == signal.SIGKILL:
        vm.write(name, STACK, overwrite=True)
    assert sorted(path.name for path in folder.iterdir()) == [name, "in.npy"]


@pytest.mark.parametrize(
    ("name", "stranger"),
    [("a.zarr", "a.zarr/thesis.tex"), ("a.zarr", "a.zarr/0/notes"), ("a/", "a/raw_1.tif"), ("a/f##.tif", "a/.git")],
)
def test_overwrite_never_deletes_what_is_not_a_dataset(folder, name, stranger):
    vm.write(name, STACK)
    (folder / stranger).write_text("precious")
    before = snapshot(folder)
    with pytest.raises(vm.FileError, match="never replaced"):
        vm.write(name, STACK, overwrite=True)
    assert snapshot(folder) == before


@pytest.mark.parametrize("name", ["a.zarr", "a.tif"])
def test_a_plain_folder_is_never_replaced(folder, name):
    (folder / name / "0").mkdir(parents=True)
    with pytest.raises(vm.FileError, match="cannot write"):
        vm.write(name, STACK, overwrite=True)
    assert (folder / name / "0").is_dir()


def test_a_disk_that_is_too_small_is_found_at_once(folder):
    with pytest.raises(vm.FileError, match="the disk has"):
        vm.write("a.npy", np.broadcast_to(STACK, (2**36, *STACK.shape)))
    assert not list(folder.iterdir())
