"""What replacing an output keeps, and in which order it reaches the disk."""

import os
import shutil
import socket
import stat
import subprocess
import sys

import h5py
import numpy as np
import pytest

import voxelmill as vm
from support.machine import command
from support.samples import noise

STACK = noise((8, 32, 32), np.uint16)
# Notes each flush and rename, and lets no lock be seen, as from another node with node-local locks.
SPY = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
int flock(int descriptor, int how) { return 0; }
int fsync(int descriptor) {
  char link[64], path[4096] = {0};
  sprintf(link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, 4095) > 0) dprintf(1, "flush %s\n", path);
  return fdatasync(descriptor);
}
int rename(const char* from, const char* to) {
  dprintf(1, "rename %s\n", to);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", STACK)
    return tmp_path


@pytest.fixture(scope="module")
def spied(tmp_path_factory):
    library = tmp_path_factory.mktemp("spy") / "spy.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=SPY, text=True, check=True)
    return os.environ | {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}"}


@pytest.mark.parametrize("name", ["a.tif", "a.h5", "a.zarr", "a/"])
def test_all_is_flushed_before_the_rename_and_the_folder_after(folder, spied, name):
    calls = command("convert", "in.npy", name, env=spied).stdout.splitlines()
    target = folder / name
    assert calls[-2:] == [f"rename {target.name}", f"flush {folder}"]
    draft = folder / f".{target.name}.0.part"
    assert {f"flush {draft / path.relative_to(target)}" for path in [target, *target.rglob("*")]} <= set(calls)


@pytest.mark.parametrize("name", ["a.tif", "a.h5", "a.zarr", "a/"])
def test_replacing_keeps_the_mode_the_group_and_a_link(folder, name):
    vm.write(name, STACK[:2])
    real, group = folder / name, 4242 if os.geteuid() == 0 else [os.getegid(), *os.getgroups()][-1]
    mode = 0o2750 if real.is_dir() else 0o640
    os.chown(real, -1, group)
    real.chmod(mode)
    (folder / f"link{name}").symlink_to(real.name)
    drafts = []

    def look(*_):
        drafts.extend(draft.stat().st_mode & 0o777 for draft in folder.glob(".*.part"))

    vm.write(f"link{name}", STACK, overwrite=True, progress=look)
    assert drafts
    assert not any(draft & ~mode for draft in drafts)
    assert (folder / f"link{name}").is_symlink()
    assert (stat.S_IMODE(real.stat().st_mode), real.stat().st_gid) == (mode, group)
    assert {path.stat().st_gid for path in real.rglob("*")} <= {group}
    np.testing.assert_array_equal(vm.read(real).data, STACK)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_a_live_draft_is_spared_where_locks_do_not_reach(spied, name):
    second_runs = []

    def run_another(*_):
        second_runs.append(second_runs or command("invert", "in.npy", name, env=spied))

    vm.write(name, STACK, overwrite=True, progress=run_another)
    assert second_runs
    np.testing.assert_array_equal(vm.read(name).data, STACK)


@pytest.mark.parametrize(("host", "is_removed"), [(socket.gethostname(), True), ("another-node", False)])
def test_only_this_host_knows_that_a_writer_has_ended(folder, host, is_removed):
    ended = subprocess.check_output([sys.executable, "-Sc", "import os; print(os.getpid())"], text=True).strip()
    (folder / ".a.tif.0.owner").write_text(f"{ended} {host}\n")
    (folder / ".a.tif.0.part").write_text("half")
    vm.write("a.tif", STACK)
    assert (folder / ".a.tif.0.part").exists() != is_removed


def assert_spared(folder, cause, *words):
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    assert f"also holds {cause}" in command("median", *words, "--overwrite", status=1).stderr
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before


def test_in_place_spares_the_rest_of_an_hdf5_file(folder):
    with h5py.File("scan.h5", "w") as file:
        file["exchange/data"], file["exchange/data_white"], file["exchange/theta"] = STACK, STACK, np.arange(8.0)
    assert_spared(folder, "/exchange/", "scan.h5", "scan.h5")
    with pytest.raises(vm.FileError, match="also holds"):
        vm.write("scan.h5", vm.open("scan.h5"), overwrite=True)
    # Our own scan is written back whole.
    command("convert", "scan.h5", "own.h5")
    command("median", "own.h5", "own.h5", "--overwrite")
    np.testing.assert_array_equal(vm.read("own.h5").scan["flats"], vm.median(STACK))


def test_in_place_spares_labels_and_finer_levels(folder):
    vm.write("a.zarr", noise((2, 300, 300), np.uint8))
    assert_spared(folder, "0", "a.zarr", "a.zarr", "--dataset", "1")
    command("median", "a.zarr", "a.zarr", "--overwrite")
    vm.write("cells.zarr", STACK)
    shutil.move("cells.zarr", "a.zarr/labels")
    assert_spared(folder, "labels", "a.zarr", "a.zarr")


def test_in_place_spares_frames_outside_the_glob(folder):
    vm.write("raw/", STACK)
    assert_spared(folder, "frame_000", "raw/frame_000[0-3].tif", "raw/")
    assert_spared(folder, "frame_000", "raw/frame_0000.tif", "raw/")
