"""An input that changes, vanishes or is unfinished is an error, never a mixture or zeros."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time

import h5py
import numpy as np
import pytest
import tifffile
import zarr

import voxelmill as vm
from support.samples import noise

OLD, NEW = (noise((20, 24, 32), np.uint16, seed) for seed in range(2))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def opened(name):
    lazy = vm.open(name)
    np.testing.assert_array_equal(lazy[:1], OLD[:1])
    time.sleep(0.02)  # A file's time moves in ticks.
    return lazy


def assert_refused(lazy):
    with pytest.raises(vm.FileError, match="changed or removed"):
        lazy[1:]


@pytest.mark.parametrize("compression", ["none", "deflate"])
@pytest.mark.parametrize("name", ["a.tif", "a.h5", "a.npy"])
def test_a_file_rewritten_in_place(name, compression):
    vm.write(name, OLD, compression=compression)
    vm.write("new" + name, NEW, compression=compression)
    lazy = opened(name)
    shutil.copyfile("new" + name, name)
    assert_refused(lazy)


def test_a_file_replaced_whole_is_still_read_but_not_by_another_process():
    vm.write("a.tif", OLD)
    lazy = opened("a.tif")
    sent = pickle.dumps(lazy)
    np.testing.assert_array_equal(pickle.loads(sent)[...], OLD)
    vm.write("a.tif", NEW, overwrite=True)
    np.testing.assert_array_equal(lazy[...], OLD)
    with pytest.raises(vm.FileError, match="changed"):
        pickle.loads(sent)


@pytest.mark.parametrize("name", ["a.zarr", "a/"])
@pytest.mark.parametrize("change", ["replace", "move"])
def test_a_folder_replaced_or_moved(name, change):
    vm.write(name, OLD)
    lazy = opened(name)
    vm.write(name, NEW, overwrite=True) if change == "replace" else os.rename(name, "elsewhere")
    assert_refused(lazy)


def test_one_frame_rewritten():
    vm.write("a/", OLD)
    lazy = opened("a")
    tifffile.imwrite("a/frame_0007.tif", NEW[7])
    assert_refused(lazy)


@pytest.mark.parametrize("values", [NEW[9], 0])
def test_a_chunk_rewritten_or_removed_by_zarr(values):
    store = zarr.create_array("a.zarr", data=OLD, chunks=(1, 24, 32))
    lazy = opened("a.zarr")
    store[9] = values
    assert_refused(lazy)


def test_a_virtual_source_replaced():
    layout = h5py.VirtualLayout(OLD.shape, "u2")
    for number, frame in enumerate(OLD):
        vm.write(f"{number}.h5", frame)
        layout[number] = h5py.VirtualSource(f"{number}.h5", "data", frame.shape)
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    lazy = opened("a.h5")
    vm.write("9.h5", NEW[9], overwrite=True)
    assert_refused(lazy)


def test_a_chunk_lost_from_our_own_store(folder):
    vm.write("a.zarr", OLD)
    (folder / "a.zarr/0/0/0/0").unlink()
    for path in ("a.zarr", "a.zarr/0"):
        with pytest.raises(vm.FormatError, match=r"0/0/0/0 is missing.*--salvage"):
            vm.read(path)
    with pytest.warns(vm.VoxelmillWarning, match="missing"):
        assert not vm.read("a.zarr", salvage=True).data.any()


@pytest.mark.parametrize("swmr", [False, True])
def test_hdf5_that_its_writer_holds(swmr):
    script = f"""
import h5py, numpy
file = h5py.File("a.h5", "w", libver="v110" if {swmr} else None)
file.create_dataset("data", data=numpy.ones((3, 8, 8), "u2"), maxshape=(None, 8, 8))
if {swmr}: file.swmr_mode = True
file.flush()
print(flush=True)
input()
file.close()"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(vm.FileError, match="still being written"):
            vm.read("a.h5")
        with pytest.warns(vm.VoxelmillWarning, match="still being written"):
            assert vm.read("a.h5", salvage=True).data.all()
        writer.communicate(b"\n")
    assert vm.read("a.h5").data.all()


@pytest.mark.parametrize("virtual", [False, True])
@pytest.mark.parametrize("written", [list(range(13)), [0, 1, 5, 6, 7, 19]])
def test_an_aborted_scan(written, virtual):
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("raw" if virtual else "exchange/data", OLD.shape, "u2", chunks=(1, 12, 32))
        data[written] = OLD[written]
        file["exchange/data_white"], file["exchange/theta"] = NEW[:2], np.arange(20.0) * 9
        if virtual:
            layout = h5py.VirtualLayout(OLD.shape, "u2")
            layout[...] = h5py.VirtualSource(data)
            file.create_virtual_dataset("exchange/data", layout)
    with pytest.raises(vm.FormatError, match=f"only {len(written)} of its 20 frames.*--salvage"):
        vm.read("a.h5")
    with pytest.warns(vm.VoxelmillWarning, match="only those are read"):
        scan = vm.read("a.h5", salvage=True)
    np.testing.assert_array_equal(scan.data, OLD[written])
    np.testing.assert_array_equal(scan.scan["angles"], np.array(written) * 9)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_while_a_thread_reads_hdf5():
    vm.write("a.h5", OLD, compression="zstd")
    enough, children = threading.Event(), []

    def keep_reading():
        while not enough.is_set():
            vm.read("a.h5")

    reader = threading.Thread(target=keep_reading)
    reader.start()
    for _ in range(12):
        time.sleep(0.002)
        children.append(os.fork())
        if children[-1] == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                os._exit(int((vm.read("a.h5").data != OLD).any()))
            finally:
                os._exit(1)
    enough.set()
    reader.join()
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 12
