"""The page of a job, the index of a batch, and what a notebook shows."""

import os
import pickle
import re
import subprocess
import sys
import time
import types
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

import voxelmill as vm
from support.machine import command
from support.mosaics import mosaic, texture
from support.pages import Page
from support.samples import noise


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page_of(*words):
    command(*words, "--report", "r.html", "--overwrite")
    return Page(Path("r.html").read_text())


def shown(values, caption):
    low, high = map(float, re.search("black is (.*), white (.*)", caption).groups())
    return 255 * ((values - low) / (high - low)).clip(0, 1)


def test_the_pictures_are_of_the_input_and_of_what_was_written(device):
    volume = np.uint16(1000 * texture((21, 50, 64)))
    vm.write("in.tif", vm.Image(volume, "ZYX"))
    page = page_of("invert", "in.tif", "in.tif", "--top", 9000, "--memory", "30K", "--device", device)
    before, after = list(page.pictures)[:2]
    np.testing.assert_allclose(page.pictures[before], shown(volume[10], before), atol=0.51)
    result = shown(9000.0 - volume, after)
    for caption, want in {after: result[10], "ZX at Y 25": result[:, 25], "ZY at X 32": result[:, :, 32]}.items():
        np.testing.assert_allclose(page.pictures[caption], want, atol=0.51)
    assert "Histogram of the result" in page.texts["h2"]


def test_a_large_frame_also_shows_its_middle_pixel_for_pixel():
    frame = noise((700, 900), np.uint8)
    np.save("in.npy", frame)
    command("flip", "in.npy", "out.zarr", "--report", "r.html")
    pictures = re.findall(r"<img[^>]*>", Path("r.html").read_text())
    (caption, pixels), *_ = Page(pictures[3]).pictures.items()
    np.testing.assert_allclose(pixels, shown(1.0 * frame[158:542, 258:642][:, ::-1], caption), atol=0.51)


@pytest.mark.parametrize("name", ["it's <b>$(x) µ", os.fsdecode(b"caf\xe9\n`x`")])
def test_names_stay_text_and_the_command_repeats_the_run(name):
    np.save(name + ".npy", noise((9, 9)))
    page = page_of("gaussian", name + ".npy", "out.npy", "--sigma", 2)
    assert "b" not in page.tags
    first = np.load("out.npy")
    os.remove("out.npy")
    subprocess.run(["bash", "-ec", page.texts["pre"][0]], cwd="/", check=True)
    np.testing.assert_array_equal(np.load("out.npy"), first)


def test_a_page_is_refused_before_the_work_and_never_left_alone():
    np.save("in.npy", noise((9, 9)))
    Path("mine.html").write_text("mine")
    for page, status, cause in [("mine.html", 1, "--overwrite"), ("r.pdf", 2, ".html"), ("no/r.html", 1, "no")]:
        assert cause in command("gaussian", "in.npy", "out.npy", "--report", page, status=status).stderr
    command("gray", "in.npy", "out.npy", "--report", "r.html", status=2)
    assert sorted(os.listdir()) == ["in.npy", "mine.html"]


def test_recon_shows_its_evidence_and_a_sweep_its_slider():
    z, y, x = np.indices((24, 64, 64))
    volume = np.float32(0.02 * (np.hypot(y - 32, x - 32) < 22) * (texture((24, 64, 64)) > 1) * (abs(z - 12) < 10))
    views = np.exp(-vm.project(volume, geometry=vm.ParallelBeam(np.arange(90) * 4.0, bins=80, center=42)))
    views[30] = 0
    np.save("in.npy", views)
    words = "recon", "in.npy", "out.npy", "--arc", 360, "--data", "transmission"
    page = page_of(*words)
    assert "30" in page.texts["warning"][0]
    for evidence in ("The centre", "The lean", "The mean of each view", "Three sections"):
        assert any(heading.startswith(evidence) for heading in page.texts["h2"])
    assert float(page.texts["td"][page.texts["td"].index("center") + 1]) == pytest.approx(42, abs=0.2)

    with pytest.warns(vm.VoxelmillWarning):
        vm.Pipeline().then("recon", arc=360, data="transmission").run("in.npy", "python.npy", report="python.html")
    assert Page(Path("python.html").read_text()).texts["warning"] == page.texts["warning"]

    page = page_of(*words, "--sweep", "38,46,2")
    frames = [page.pictures[f"--center {center}"] for center in range(38, 47, 2)]
    likeness = np.corrcoef([*(frame.ravel() for frame in frames), *np.load("out.npy").reshape(5, -1)])[:5, 5:]
    assert ("input" in page.tags, likeness.argmax(1).tolist()) == (True, [0, 1, 2, 3, 4])


def test_other_jobs_show_theirs():
    tiles, _, _ = mosaic((1, 2))
    np.save("tiles.npy", tiles)
    assert "Tile links" in page_of("stitch", "tiles.npy", "o.npy", "--grid", "1,2", "--overlap", 0.2).texts["h2"]
    assert "measured in flat areas" in page_of("denoise", "tiles.npy", "o.npy").texts["tspan"]
    assert str(tiles.size) in page_of("statistics", "tiles.npy").texts["td"]
    vm.Pipeline().then("median").then("bin").run(tiles, "python.npy", report="python.html")
    assert Page(Path("python.html").read_text()).texts["h1"] == ["median, bin: an array"]


def test_a_batch_lists_doubtful_results_first_also_when_it_is_run_again():
    stack = np.float32([texture((70, 70))[i : i + 64, :64] for i in range(3)])
    np.save("a #1?.npy", stack)
    np.save("b.npy", stack * [[[1]], [[1]], [[0]]])
    Path("c.npy").write_text("no image")
    Path("recipe.toml").write_text('[[step]]\nop = "align"\n')
    for _ in range(2):
        command("run", "recipe.toml", "a #1?.npy", "b.npy", "c.npy", "out/", "--report", "index.html", status=1)
        index = Page(Path("index.html").read_text())
        assert (index.texts["b"], index.texts["a"]) == (["c.npy"], ["b.npy", "a #1?.npy"])
        assert "could not be aligned" in index.texts["warning"][0]
        assert "Drift of the centre, in pixels" in Page(Path(unquote(index.links[-1])).read_text()).texts["h2"]
        assert len(index.pictures) == 2
    Path("index.html").write_text("mine")
    assert "no report" in command("run", "recipe.toml", "b.npy", "out", "--report", "index.html", status=1).stderr


def test_images_and_reports_show_themselves():
    image = vm.Image(np.float32(np.random.default_rng(0).poisson(50 * texture((2, 90, 90)))), "CYX", {"X": 0.5})
    image.channel_names = ["<i>", "b"]
    clean = vm.denoise(image)
    page = Page(clean._repr_html_())
    np.testing.assert_array_equal(page.picture("2×90×90 CYX float32. X 0.5 µm. <i>, b"), vm.preview(clean).data)
    assert page.texts["p"] == clean.report.summary.splitlines()
    assert pickle.loads(pickle.dumps(clean)).report == clean.report
    vm.write("clean.ome.tif", clean)
    np.testing.assert_array_equal(Page(vm.open("clean.ome.tif")._repr_html_()).picture("2×"), page.picture("2×"))


def test_a_long_call_shows_a_bar_in_a_notebook(monkeypatch):
    shown = []
    handle = types.SimpleNamespace(update=lambda bundle, raw: shown.append(bundle["text/html"]))
    shell = types.SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=lambda *_, **__: handle))

    class Slow:
        shape, dtype = (16, 64, 64), np.dtype("float32")

        def __getitem__(self, key):
            time.sleep(0.1 * (key[0].stop - key[0].start))
            return np.zeros(self.shape, self.dtype)[key]

    vm.invert(np.zeros((4, 4)))
    assert shown == []
    vm.invert(Slow(), memory="64K")
    assert (re.search(r"<progress value=.*\d%", shown[-2]) is not None, shown[-1]) == (True, "")
