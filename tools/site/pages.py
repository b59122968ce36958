"""A hook of MkDocs: adds the top-level pages, the references, and the source files that pages link."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

sys.path.insert(0, str(Path(__file__).parent))
import reference

ROOT = Path(__file__).resolve().parents[2]
TOP_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "CONTRIBUTING.md", "CHANGELOG.md": "CHANGELOG.md"}
LINK = re.compile(r"(?<=\]\()[^)#:]+(?=[)#])")


def place_of(path: Path) -> str:
    """Where a file of the repository lies in the site. A browser shows a source file only if it passes for text."""
    name = Path(os.path.relpath(path, ROOT)).as_posix()
    return TOP_PAGES.get(name) or (name.removeprefix("docs/") if name.startswith("docs/") else f"source/{name}.txt")


def on_files(files: Files, config: Any) -> Files:
    def add(place: str, **source: Any) -> None:
        if old := files.get_file_from_path(place):
            files.remove(old)
        files.append(File.generated(config, place, **source))

    for page in [*(ROOT / name for name in TOP_PAGES), *ROOT.glob("docs/*.md")]:

        def relink(link: re.Match[str], folder: Path = page.parent) -> str:
            target = folder / link[0]
            if (place := place_of(target)).startswith("source/") and target.is_file():
                add(place, abs_src_path=str(target))
            return place

        add(place_of(page), content=LINK.sub(relink, page.read_text(encoding="utf-8")))
    add("python.md", content=reference.python_page())
    add("cpp.md", content=reference.cpp_page(ROOT))
    add("site.css", abs_src_path=str(Path(__file__).with_name("site.css")))
    return files
