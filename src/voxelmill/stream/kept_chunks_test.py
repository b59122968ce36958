"""Chunks that lie across the tiles are decoded once, through memory or a scratch file, and results do not change."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import zarr

import voxelmill as vm
from support import scans
from support.samples import noise

DATA = noise((45, 301, 203), np.uint16)


def bytes_moved():
    fields = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return np.array([int(fields["rchar"]), int(fields["wchar"])])


def store(path, data, chunks):
    if path.suffix == ".tif":
        tifffile.imwrite(path, data, compression="zlib", rowsperstrip=chunks[1], photometric="minisblack")
    elif path.suffix == ".zarr":
        zarr.create_array(path, data=data, chunks=chunks)
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("data", data=data, chunks=chunks, compression="gzip", compression_opts=1)
    return path


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def across_frames(source, **options):
    """Every tile needs a few rows of many frames."""
    return np.asarray(vm.gaussian(source, volume=True, sigma=(12, 0.3, 0.3), dtype="float32", threads=2, **options))


@pytest.mark.parametrize(
    ("name", "chunks"),
    [("a.h5", (1, 301, 203)), ("a.tif", (1, 301)), ("a.zarr", (2, 301, 110)), ("a.h5", (1, 160, 203))],
)
def test_a_file_larger_than_memory_goes_through_a_scratch_file(tmp_path, scratch, device, name, chunks):
    want = across_frames(DATA, device=device)
    source = vm.open(store(tmp_path / name, DATA, chunks))
    before = bytes_moved()
    got = across_frames(source, memory="2M", device=device)
    written = (bytes_moved() - before)[1] / DATA.nbytes
    np.testing.assert_array_equal(got, want)
    assert 0.5 < written < 1.2
    assert not list(scratch.iterdir())


def test_a_window_of_frames_stays_in_memory(tmp_path, scratch):
    data = np.concatenate([DATA] * 5)
    source = vm.open(store(tmp_path / "a.h5", data, (1, 301, 203)))
    before = bytes_moved()
    got = np.asarray(vm.gaussian(source, volume=True, sigma=(4, 0.3, 0.3), memory="20M", threads=1, device="cpu"))
    read, written = (bytes_moved() - before) / data.nbytes
    np.testing.assert_array_equal(got, vm.gaussian(data, volume=True, sigma=(4, 0.3, 0.3)))
    assert read < 1.3
    assert written < 0.01


def test_without_a_scratch_folder_the_file_is_read_again_and_again(tmp_path, scratch):
    source = vm.open(store(tmp_path / "a.h5", DATA, (1, 301, 203)))
    start = bytes_moved()[0]
    want = across_frames(source, memory="2M")
    middle = bytes_moved()[0]
    scratch.rmdir()
    with pytest.warns(vm.VoxelmillWarning, match="scratch has no room for a scratch file"):
        np.testing.assert_array_equal(across_frames(source, memory="2M"), want)
    assert bytes_moved()[0] - middle > 4 * (middle - start)


def test_a_damaged_chunk_is_named(tmp_path, scratch):
    path = store(tmp_path / "a.h5", DATA, (1, 301, 203))
    with h5py.File(path, "r+") as file:
        file["data"].id.write_direct_chunk((30, 0.3, 0.3), b"not deflate")
    with pytest.raises(vm.FormatError, match="chunk at 30x0x0"):
        across_frames(vm.open(path), memory="2M")
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    "options",
    [
        {"slices": "0:150:10"},
        {"memory": "3M"},
        {"memory": "12M", "delta_beta": 20, "energy_kev": 25, "distance_mm": 10, "bin_size": 1, "unit": "um"},
    ],
)
def test_a_scan_is_decoded_once(tmp_path, scratch, device, options):
    angles = np.arange(60) * 3.0
    scan = scans.raw_scan(scans.chords([(3, -5, 12, 0.03)], angles, 48, 23.5), angles, rows=150)
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_dataset("exchange/data", data=scan.data, chunks=(1, 150, 48), compression="gzip")
        file["exchange/theta"] = angles
    options = {"flat": scan.scan["flats"], "dark": scan.scan["darks"], "size": 24, "device": device, **options}
    want = vm.recon(scan, **{**options, "memory": None}).data
    source = vm.open(tmp_path / "scan.h5")
    before = bytes_moved()
    np.testing.assert_array_equal(vm.recon(source, threads=2, **options).data, want)
    read, written = (bytes_moved() - before) / scan.data.nbytes
    assert read < 1 + 2 * written
