"""The manual's examples run, its links lead somewhere, and the demo does what the README says."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import voxelmill as vm
from support.machine import command

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def python(*words, cwd):
    done = subprocess.run([sys.executable, *map(str, words)], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_a_pages_python_runs_in_an_empty_folder(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    python("page.py", cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    text = page.read_text()
    assert [link for link in re.findall(r"\]\(([^)#:]+)[)#]", text) if not (page.parent / link).exists()] == []
    for name, rest in re.findall(
        r"^(?:\./run|voxelmill) ([a-z][\w-]+) ([^#\n]*)", text.replace("\\\n", ""), re.MULTILINE
    ):
        if name not in ("demo", "test", "test-gpu", "test-screens", "site", "pictures", "napari", "bench", "python"):
            known = command(name, "--help").stdout
            assert [flag for flag in re.findall(r"--[a-z][\w-]+", rest) if flag not in known] == []


def test_the_option_reference_is_current():
    assert python("tools/option_reference.py", cwd=ROOT) == (ROOT / "docs/options.md").read_text()


def test_the_demo(tmp_path):
    said = python(ROOT / "examples/demo.py", tmp_path, cwd=tmp_path)
    assert float(re.search(r"([\d.]+) px from the truth", said)[1]) < 0.15
    assert vm.read(tmp_path / "before_after.png").shape[1] > 1200
