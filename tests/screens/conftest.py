"""These tests need a display, a browser and napari. `./run test-screens` installs them, and names the files."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def screenshot(tmp_path, monkeypatch):
    """The path for a screenshot of this name. The test runs in a folder of its own."""
    folder = Path(os.environ.get("SCREENSHOTS", tmp_path)).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return lambda name: str(folder / f"{name}.png")
