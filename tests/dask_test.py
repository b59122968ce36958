"""voxelmill.dask equals the single process, and survives lost workers on a real cluster on loopback."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import dask.array as da
import distributed
import numpy as np
import pytest
from scipy import ndimage

import voxelmill as vm
import voxelmill.dask as vmd
from support.deformations import deformed, smooth_field
from support.samples import noise

VOLUME = noise((12, 41, 53), np.uint16)
ANGLES = np.arange(12) * 30
RECIPE = '[[step]]\nop = "gaussian"\nsigma = 2\n'
# Clients of the test's own scheduler: with its key, with none, and with another.
VISIT = """
import json, pathlib, sys, tempfile
import distributed
from distributed.security import Security
from voxelmill.dask._security import private_security

meeting = pathlib.Path(sys.argv[1])
print(oct(meeting.parent.stat().st_mode & 0o777))
place = json.loads(meeting.read_text())["address"].removeprefix("tls://")
with tempfile.TemporaryDirectory() as folder:
    foreign = private_security(pathlib.Path(folder))
    foreign.tls_ca_file = Security().tls_ca_file
    plain = Security(require_encryption=False)
    for name, scheme, security in [("own", "tls", Security()), ("plain", "tcp", plain), ("foreign", "tls", foreign)]:
        try:
            distributed.Client(f"{scheme}://{place}", security=security, timeout=30 if name == "own" else 1).close()
            print(name, "admitted")
        except OSError:
            print(name, "refused")
"""


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gaussian", {"sigma": 2, "volume": True}),
        ("bilateral", {"radius": 3, "sigma_space": 2, "sigma_range": 9000}),
        ("warp", {"matrix": [[0.9, 0.2, 3], [-0.1, 1, 30], [0, 0, 1]]}),
        ("deskew", {"angle_deg": 31.8, "pixel_size_um": 0.1, "step_um": 0.4}),
        ("fbp", {"geometry": vm.ParallelBeam(ANGLES, 53)}),
        ("fbp", {"geometry": vm.ConeBeam(ANGLES, 41, 53, 200, 100)}),
        ("sirt", {"geometry": vm.FanBeam(ANGLES, 53, 200, 100), "iterations": 2}),
    ],
)
def test_chunked_equals_whole(name, options):
    lazy = getattr(vmd, name)(da.from_array(VOLUME, (5, 16, 30)), device="cpu", **options)
    assert lazy.npartitions > 1
    np.testing.assert_array_equal(lazy.compute(), getattr(vm, name)(VOLUME, device="cpu", **options), strict=True)


@pytest.mark.parametrize(("name", "options"), [("sirt", {"upper": 3000, "mask": True}), ("cgls", {}), ("tv", {})])
def test_workers_share_the_iterations_of_a_cone(name, options):
    options = options | {
        "geometry": vm.ConeBeam(ANGLES, 41, 53, 200, 100),
        "size": 20,
        "iterations": 3,
        "device": "cpu",
    }
    lazy = getattr(vmd, name)(da.from_array(VOLUME, (6, 16, 30)), chunks=(10, -1, -1), **options)
    whole = getattr(vm, name)(VOLUME, **options)
    assert (lazy.npartitions, lazy.dtype) == (3, np.float32)
    np.testing.assert_allclose(lazy.compute(), whole, rtol=0, atol=1e-4 * np.abs(whole).max())


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def test_workers_read_the_file_and_axes_are_kept(client, tmp_path):
    vm.write(tmp_path / "a.tif", vm.Image(VOLUME, "ZYX", {"Z": 2}))
    image = vmd.gaussian(vmd.read(tmp_path / "a.tif", chunks=(5, 30, 30)), sigma=1.5, device="cpu")
    assert (image.axes, image.voxel_size_um) == ("ZYX", {"Z": 2})
    np.testing.assert_array_equal(client.compute(image.data).result(), vm.gaussian(VOLUME, sigma=1.5, device="cpu"))


def drifting_stack():
    """Frame 2, the last of its chunk, is blank."""
    scene = ndimage.gaussian_filter(noise((200, 200)), 2)
    return np.stack([scene[i : i + 160, 2 * i : 2 * i + 160] * (i != 2) for i in range(7)])


@pytest.mark.parametrize("options", [{}, {"reference": 4, "canvas": "crop"}, {"reference": drifting_stack()[1]}])
def test_alignment_equals_the_single_process(client, options):
    stack = drifting_stack()
    with pytest.warns(vm.VoxelmillWarning, match="1 of 7"):
        expected, frames = vm.align(stack, model="shift", device="cpu", **options)
    with client.as_current(), pytest.warns(vm.VoxelmillWarning, match="1 of 7"):
        aligned, found = vmd.align(da.from_array(stack, (3, 100, 160)), model="shift", device="cpu", **options)
    assert [(frame.method, frame.matrix.tolist()) for frame in found] == [
        (frame.method, frame.matrix.tolist()) for frame in frames
    ]
    np.testing.assert_array_equal(aligned.compute(), expected)


@pytest.mark.parametrize(
    ("planes", "options"), [(1, {"model": "elastic"}), (12, {}), (12, {"model": "elastic", "volume": True})]
)
def test_fields_and_depth_equal_the_single_process(client, planes, options):
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(planes, 44, 50)), 1.5)
    frames = [deformed(scene, i * (smooth_field(scene.shape, 0.1, 14, i) + 0.4)) for i in range(5)]
    stack = vm.Image(np.float32(frames), "TZYX")
    expected, _ = vm.align(stack, device="cpu", **options)
    with client.as_current():
        aligned, _ = vmd.align(vm.Image(da.from_array(stack.data, (2, 5, 30, 50)), "TZYX"), device="cpu", **options)
    np.testing.assert_array_equal(aligned.data.compute(), expected.data)


def test_frames_that_need_each_other_are_measured_in_order(client):
    rows, columns = np.indices((64, 70))
    stack = np.float32([np.cos(0.7 * rows) + np.cos(0.7 * (columns - 1.5 * i)) for i in range(7)])
    with client.as_current():
        _, found = vmd.align(da.from_array(stack, (3, 64, 70)), model="shift", device="cpu")
    assert [frame.matrix[0, 2] for frame in found] == pytest.approx(1.5 * np.arange(7), abs=0.02)


@pytest.mark.parametrize("options", ["", 'model = "elastic"\nvolume = true'])
def test_a_recipe_aligns_volumes(client, tmp_path, options):
    scene = np.float32(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(14, 44, 50)), 1.5))
    vm.write(tmp_path / "in.zarr", vm.Image(np.array([scene[i : i + 11] for i in range(4)]), "TZYX"))
    (tmp_path / "recipe.toml").write_text(f'[[step]]\nop = "align"\n{options}\n')
    vmd.run(
        vm.Pipeline.load(tmp_path / "recipe.toml"), tmp_path / "in.zarr", tmp_path / "out.zarr", client, device="cpu"
    )
    assert np.abs(vm.read(tmp_path / "out.zarr").data[:, 3:] - scene[3:11]).max() < 0.1 * scene.std()


def test_a_recipe_reports_to_the_client(client, tmp_path):
    np.save(tmp_path / "in.npy", drifting_stack())
    pipeline = vm.Pipeline().then("align", model="shift", transforms=tmp_path / "t.json")
    with pytest.warns(vm.VoxelmillWarning, match="1 of 7"):
        vmd.run(pipeline, tmp_path / "in.npy", tmp_path / "out.zarr", client, device="cpu")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.zarr", "t.json"]
    warped = vm.Pipeline().then("warp", transforms=tmp_path / "t.json", interpolation="cubic")(
        drifting_stack(), device="cpu"
    )
    np.testing.assert_array_equal(vm.read(tmp_path / "out.zarr").data, warped)


@pytest.fixture
def job(tmp_path):
    """A recipe, a stack of 24 chunks, the output's path and the expected result."""
    data = noise((24, 1024, 1024), np.uint16) >> 12
    np.save(tmp_path / "in.npy", data)
    (tmp_path / "r.toml").write_text(RECIPE)
    pipeline = vm.Pipeline.load(tmp_path / "r.toml")
    return pipeline, tmp_path / "in.npy", tmp_path / "out.zarr", pipeline(data, device="cpu")


def test_a_killed_worker_loses_nothing(client, job):
    pipeline, source, target, expected = job
    victims = list(client.run(os.getpid).values())[:1]

    def kill(done, total):
        if done == 2:
            os.kill(victims.pop(), signal.SIGKILL)

    vmd.run(pipeline, source, target, client, device="cpu", memory="16M", progress=kill)
    assert not victims
    np.testing.assert_array_equal(vm.read(target).data, expected)
    assert not list(target.parent.rglob(".*.part")) + list(target.parent.glob(".*.resume"))
    client.wait_for_workers(2)


@pytest.mark.parametrize("changed", [False, True])
def test_a_rerun_computes_only_what_is_unfinished(client, job, changed):
    pipeline, source, target, expected = job

    def stop(done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vmd.run(pipeline, source, target, client, device="cpu", memory="16M", progress=stop)
    assert not target.exists()
    if changed:
        np.save(source, np.load(source)[::-1])
    computed, total = vmd.run(pipeline, source, target, client, device="cpu", memory="16M")
    assert computed == total if changed else computed <= total - 5
    np.testing.assert_array_equal(
        vm.read(target).data, pipeline(np.load(source), device="cpu") if changed else expected
    )
    with pytest.raises(vm.FileError, match="overwrite"):
        vmd.run(pipeline, source, target, client)


def test_the_command(client, job):
    _, source, target, expected = job
    for options in (["--workers", "1"], ["--scheduler", client.scheduler.address, "--overwrite"]):
        words = [sys.executable, "-m", "voxelmill.dask", "r.toml", source, target, "--device", "cpu", *options]
        done = subprocess.run(words, cwd=source.parent, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        np.testing.assert_array_equal(vm.read(target).data, expected)


@pytest.mark.parametrize("name", ["denoise", "deconvolve"])
def test_what_a_step_measures_is_measured_once_for_all_chunks(name):
    counts = np.random.default_rng(0).poisson(100 + 50 * (np.arange(40) > 25), (6, 30, 40))
    options = {"psf": np.ones((3, 3))} if name == "deconvolve" else {}
    lazy = getattr(vmd, name)(da.from_array(counts, (2, 30, 40)), device="cpu", **options)
    np.testing.assert_array_equal(lazy.compute(), getattr(vm, name)(counts, device="cpu", **options))


def test_a_failed_frame_is_told_without_side_files(client, tmp_path):
    np.save(tmp_path / "in.npy", drifting_stack())
    pipeline = vm.Pipeline().then("align", model="shift", transforms=tmp_path / "t.json")
    with pytest.warns(vm.VoxelmillWarning, match="1 of 7"):
        vmd.run(pipeline, tmp_path / "in.npy", tmp_path / "out.zarr", client, device="cpu", reports=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.zarr"]


def test_an_input_replaced_during_the_run(client, tmp_path):
    def replace(*_):
        vm.write(tmp_path / "in.npy", ~VOLUME, overwrite=True)

    vm.write(tmp_path / "in.npy", VOLUME)
    with pytest.raises(vm.FileError, match="changed"):
        vmd.run(vm.Pipeline().then("invert"), tmp_path / "in.npy", tmp_path / "out.zarr", client, progress=replace)
    assert not (tmp_path / "out.zarr").exists()


def test_the_manuals_slurm_script_admits_nobody_without_its_key(tmp_path):
    script = re.search(r"#!/bin/bash.*?(?=```)", (Path(__file__).parents[1] / "docs/clusters.md").read_text(), re.S)[0]
    np.save(tmp_path / "in.npy", VOLUME)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    (tmp_path / "visit.py").write_text(VISIT)
    stand_ins = f"""
hostname() {{ echo 127.0.0.1; }}
srun() {{ exec "$@" --no-nanny; }}
python() {{ {sys.executable} "$@" --device cpu && {sys.executable} visit.py "${{@: -1}}"; }}
"""
    words = ["bash", "-c", stand_ins + script.replace("scan.h5", "in.npy")]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=200, check=False)
    assert done.stdout.split() == ["0o700", "own", "admitted", "plain", "refused", "foreign", "refused"], done.stderr
    np.testing.assert_array_equal(vm.read(tmp_path / "out.zarr").data, vm.gaussian(VOLUME, sigma=2, device="cpu"))
    assert not list(tmp_path.rglob("*.pem"))
