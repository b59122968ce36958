"""The command shares a job among several devices, here two of PoCL's."""

import json
import os

import numpy as np
import pytest

import voxelmill as vm
from support import scans
from support.machine import command, need_chosen_device
from support.samples import noise
from support.scenes import texture


@pytest.fixture
def on_both(tmp_path):
    need_chosen_device("opencl")
    environment = {**os.environ, "POCL_DEVICES": "pthread pthread"}
    if "opencl:1" not in command("devices", env=environment).stdout:
        pytest.skip("OpenCL has one device")

    def run(*words, output, memory):
        reports = []
        for name, devices in (("one", "opencl:0"), ("two", "opencl:0,opencl:1")):
            options = ("--device", devices, "--memory", memory, "--json")
            done = command(*words, name + output, *options, cwd=tmp_path, env=environment)
            reports.append(json.loads(done.stdout))
        one, two = (vm.read(tmp_path / (name + output)).data for name in ("one", "two"))
        np.testing.assert_array_equal(two, one, strict=True)
        return reports

    return run


def test_a_recipe_with_tables_on_each_device(tmp_path, on_both):
    vm.write(tmp_path / "a.tif", noise((40, 90, 130), np.uint16), compression="deflate")
    (tmp_path / "r.toml").write_text(
        'version = 1\n[[step]]\nop = "gaussian"\nsigma = 2\n[[step]]\nop = "resize"\nshape = [61, 97]\n'
    )
    assert on_both("run", "r.toml", "a.tif", output=".zarr", memory="40M")[1].get("devices") is None
    assert on_both("run", "r.toml", "a.tif", output=".tif", memory="2M")[1]["devices"] == "opencl:0,opencl:1"


def test_a_reconstruction_has_one_centre(tmp_path, on_both):
    vm.write(tmp_path / "scan.h5", scans.raw_scan(scans.chords([(3, -5, 22, 0.03)]), rows=24), compression="zstd")
    one, two = on_both("recon", "scan.h5", output=".h5", memory="16M")
    assert two["devices"] == "opencl:0,opencl:1"
    assert two["center"] == one["center"]


def test_a_job_that_does_not_split_says_so(tmp_path, on_both):
    scene = texture((90, 100))
    np.save(tmp_path / "a.npy", np.float32([scene[i : i + 64, 2 * i : 2 * i + 70] for i in range(4)]))
    assert on_both("align", "a.npy", output=".npy", memory="64M")[1]["warnings"] == [
        "this job does not split, and runs on opencl:0 alone"
    ]


def test_a_list_of_devices_is_checked(tmp_path):
    np.save(tmp_path / "a.npy", noise((9, 9), np.uint16))
    done = command("median", "a.npy", "b.npy", "--device", "cpu,gpu", cwd=tmp_path, status=2)
    assert "device is 'gpu'" in done.stderr
