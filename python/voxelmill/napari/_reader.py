"""Opening files in napari."""

import html
import os
from collections.abc import Callable

from .._errors import Error
from .._pipeline import open as open_file
from ._layers import LayerData, layers_of
from ._source import Source


def _holds_several(error: Error) -> bool:
    return "--dataset" in str(error)


def ask_for_dataset(question: str) -> str:
    """Empty if the user declines."""
    from qtpy.QtWidgets import QInputDialog

    text, is_accepted = QInputDialog.getText(None, "Which array?", f"<p>{html.escape(question)}</p>")
    return str(text).strip() if is_accepted else ""


def opened(path: str) -> Source:
    path = os.path.abspath(path)
    try:
        return Source(open_file(path), path=path)
    except Error as error:
        if not _holds_several(error) or not (dataset := ask_for_dataset(str(error))):
            raise
    return Source(open_file(path, dataset), dataset=dataset, path=path)


def _read(path: str) -> list[LayerData]:
    source = opened(path)
    return layers_of(source, f"{os.path.basename(source.path)} {source.dataset}".strip())


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """A file that cannot be read says why, unless it is a text or a folder, which may well be another plugin's."""
    if not isinstance(path, str):
        return None
    if path.endswith((".txt", ".gz")) or os.path.isdir(path):
        try:
            open_file(path)
        except Error as error:
            return _read if _holds_several(error) else None
    return _read
