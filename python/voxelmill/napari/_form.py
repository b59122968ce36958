"""The fields for an operation's options, made from its entry in the catalog."""

import os
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QLineEdit, QStyle, QVBoxLayout, QWidget

FILE_KINDS = ("image", "lazy image", "input path", "output path", "geometry")


def _text_of(default: Any) -> str:
    if isinstance(default, list):
        return ", ".join(map(_text_of, default))
    return "" if default is None else f"{default:g}" if isinstance(default, float) else str(default).lower()


def _number_of(text: str) -> int | float:
    return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)


def value_of(option: dict[str, Any], text: str) -> Any:
    """As a recipe has it. A text that is no such value is left for the library to refuse."""
    if option["kind"] == "flag":
        return text == "true"
    try:
        if option["kind"] == "numbers":
            return [_number_of(word) for word in text.replace(",", " ").split()]
        if option["kind"] in ("integer", "number", "image", "lazy image"):
            return _number_of(text)
    except ValueError:
        pass
    is_path = option["kind"] in FILE_KINDS and text not in option["words"]
    return os.path.abspath(os.path.expanduser(text)) if is_path else text


def file_field(is_output: bool) -> QLineEdit:
    """With a button that opens a dialog."""
    field = QLineEdit()

    def choose() -> None:
        if path := (QFileDialog.getSaveFileName if is_output else QFileDialog.getOpenFileName)(field)[0]:
            field.setText(path)

    icon = field.style().standardIcon(QStyle.StandardPixmap.SP_DirOpenIcon)
    field.addAction(icon, QLineEdit.ActionPosition.TrailingPosition).triggered.connect(choose)
    return field


class OptionsForm(QWidget):
    """The main options, and the others behind a switch. A field that is left alone keeps its default."""

    changed = Signal()

    def __init__(self, entry: dict[str, Any]) -> None:
        super().__init__()
        self._options = {option["name"]: option for option in entry["options"] if option["kind"] != "callback"}
        self.fields: dict[str, QComboBox | QLineEdit] = {}
        main = entry["main_options"] or list(self._options)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSizeConstraint(QVBoxLayout.SizeConstraint.SetMinimumSize)
        layout.addWidget(self._rows(main))
        if others := [name for name in self._options if name not in main]:
            self.more, rest = QCheckBox("More options"), self._rows(others)
            rest.hide()
            self.more.toggled.connect(rest.setVisible)
            layout.addWidget(self.more)
            layout.addWidget(rest)
        layout.addStretch()

    def _rows(self, names: list[str]) -> QWidget:
        rows = QWidget()
        form = QFormLayout(rows)
        form.setContentsMargins(0, 0, 0, 0)
        form.setSizeConstraint(QFormLayout.SizeConstraint.SetMinimumSize)
        for name in names:
            self.fields[name] = self._field(self._options[name])
            form.addRow(name.replace("_", " "), self.fields[name])
        return rows

    def _field(self, option: dict[str, Any]) -> QComboBox | QLineEdit:
        default = "required" if option["required"] else _text_of(option["default"]) or "automatic"
        if choices := ["true", "false"] if option["kind"] == "flag" else option["choices"]:
            field = QComboBox()
            field.addItems([default, *(choice for choice in choices if choice.lower() != default)])
            field.currentIndexChanged.connect(lambda _: self.changed.emit())
        else:
            field = file_field(option["kind"] == "output path") if option["kind"] in FILE_KINDS else QLineEdit()
            field.setPlaceholderText("none" if default == "automatic" and "path" in option["kind"] else default)
            field.textChanged.connect(lambda _: self.changed.emit())
        field.setToolTip(option["help"] + (f" ({option['allowed']})" if option["allowed"] else ""))
        return field

    def values(self, *, with_outputs: bool = True) -> dict[str, Any]:
        """Those that were set."""
        values = {}
        for name, field in self.fields.items():
            text = field.currentText() * (field.currentIndex() > 0) if isinstance(field, QComboBox) else field.text()
            if text.strip() and (with_outputs or self._options[name]["kind"] != "output path"):
                values[name] = value_of(self._options[name], text.strip())
        return values
