"""What an operation found."""

from typing import Any

from . import _native


class Report(dict[str, Any]):
    """A dict of what an operation found and chose. In a notebook it shows its summary, charts and values.

    Attributes:
        summary: The lines that the command would print.
    """

    def __init__(self, values: dict[str, Any], native: _native.Report) -> None:
        super().__init__(values)
        self._native = native

    @property
    def summary(self) -> str:
        return self._native.summary

    def _repr_html_(self) -> str:
        return self._native.html

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
