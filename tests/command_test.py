"""The native command, as a user meets it."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest

import voxelmill as vm
from support.machine import command
from support.samples import noise


@pytest.fixture
def stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = noise((6, 50, 60), np.uint16)
    np.save("in.npy", data)
    return data


def test_equals_python_under_a_small_budget(stack, device):
    command(
        "bilateral", "in.npy", "out.npy", "--radius", 2, "--sigma-range=9000", "--memory", "40K", "--device", device
    )
    assert (
        np.abs(np.load("out.npy") - vm.bilateral(stack, radius=2, sigma_range=9000, device=device).astype(int)).max()
        <= 1
    )


def test_json_and_the_profile(stack, device):
    done = command("gaussian", "in.npy", "out.npy", "--json", "--profile", "--device", device)
    result = json.loads(done.stdout)
    assert (result["shape"], result["dtype"], result["device"].split(":")[0]) == ([6, 50, 60], "uint16", device)
    timed = {row["name"] for row in result["profile"] if row["seconds"] > 0}
    assert {"read", "gaussian", "write"} | ({"upload", "blur_tiles"} if device != "cpu" else set()) <= timed


def test_info_and_devices(stack):
    assert json.loads(command("info", "in.npy", "--json").stdout)["axes"] == "IYX"
    listed = json.loads(command("devices", "--json").stdout)
    assert (listed["devices"][0]["id"], listed["auto"]) == ("cpu", vm.auto_device()[0])


@pytest.mark.parametrize("entry", vm.catalog(), ids=lambda entry: entry["name"])
def test_help_names_every_option(entry):
    text = command(entry["name"], "--help").stdout
    for name in [option["name"] for option in entry["options"] if option["kind"] != "callback"]:
        assert f"--{name.replace('_', '-')}" in text or f" {name.upper()} " in text


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("gausian in.npy out.npy", 2, "'gaussian'"),
        ("gaussian in.npy", 2, "OUT"),
        ("gaussian in.npy out.npy --sigma -2", 2, "sigma is -2"),
        ("gaussian in.npy out.npy --sigmas 2", 2, "--sigmas"),
        ("gaussian in.npy out.npy --memory lots", 2, "512M"),
        ("warp in.npy out.npy", 2, "matrix is missing"),
        ("gray in.npy out.npy", 2, "colour samples"),
        ("gaussian in.npy out.npy --device cuda:99", 1, "cuda:99"),
        ("gaussian absent.npy out.npy", 1, "absent.npy"),
        ("gaussian in.npy in.npy", 1, "--overwrite"),
        ("warp in.npy out.npy --matrix 1,0,0,0,1,0 --memory 1K", 1, "allow that much"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(stack, words, status, cause):
    message = command(*words.split(), status=status).stderr
    assert (cause in message, message.count("\n"), os.listdir()) == (True, 1, ["in.npy"])


def test_progress_is_drawn_on_a_terminal_only(stack):
    reader, writer = pty.openpty()
    subprocess.run(["voxelmill", "gaussian", "in.npy", "shown.npy"], stderr=writer, check=True)
    drawn = os.read(reader, 1 << 16).decode()
    assert all(part in drawn for part in ("100%", "B/s", "left"))
    assert "%" not in command("gaussian", "in.npy", "plain.npy").stderr
    assert command("gaussian", "in.npy", "quiet.npy", "--quiet").stderr == ""


@pytest.mark.parametrize("words", [["--help"], ["statistics", "in.npy"], ["info", "in.npy", "--json"]])
def test_a_failed_write_to_standard_output_is_a_failure(tmp_path, words):
    np.save(tmp_path / "in.npy", np.ones((2, 2)))
    with open("/dev/full", "w") as full:
        done = subprocess.run(["voxelmill", *words], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert b"standard output" in done.stderr


def test_a_name_in_latin_1_leaves_the_report_utf_8(tmp_path):
    name = os.fsdecode(b"caf\xe9 5\xb5m.npy")
    np.save(tmp_path / name, np.random.default_rng(0).random((1, 64, 64), np.float32))
    words = ["voxelmill", "align", name, "out.npy", "--report", "r.html"]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    assert "caf" in (tmp_path / "r.html").read_bytes().decode("utf-8")
