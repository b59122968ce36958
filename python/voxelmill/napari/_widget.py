"""The widget that runs any operation of the catalog on a layer."""

import os
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from .._catalog import catalog
from .._errors import ArgumentError, Error
from .._report import Report
from . import _work
from ._form import OptionsForm, file_field
from ._layers import LayerData, layers_of
from ._preview import MARK, Preview, sight_of
from ._source import Source, source_of
from ._worker import Worker

PAUSE_MS = 250
"""A preview waits this long for typing or sliding to end."""


def _plain_label() -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


class OperationsWidget(QWidget):
    """Works on the selected layer, with all the channels of its image."""

    def __init__(self, napari_viewer: "napari.viewer.Viewer") -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._entries = {entry["name"]: entry for entry in catalog()}
        self._worker, self._preview = Worker(self), Preview(napari_viewer)
        self._layer: Any = None
        self._is_running = False
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._lay_out()

        self._pause.timeout.connect(self._start_preview)
        self._worker.progressed.connect(self._show_progress)
        self._worker.failed.connect(self._end)
        self.operation.currentTextChanged.connect(self._choose_operation)
        self.axes.textEdited.connect(self._renew_preview)
        self.previews.toggled.connect(self._renew_preview)
        self.run_button.clicked.connect(self._run)
        self.cancel_button.clicked.connect(self._cancel)
        self.save_button.clicked.connect(self._save_recipe)
        napari_viewer.layers.selection.events.active.connect(self._choose_layer)
        for event in (napari_viewer.dims.events.point, napari_viewer.dims.events.order):
            event.connect(self._renew_preview)
        getattr(napari_viewer, "scene", napari_viewer).camera.events.center.connect(self._follow_camera)
        QApplication.instance().aboutToQuit.connect(self._worker.cancel)
        self.operation.setCurrentText("denoise")
        self._choose_layer()
        self._end("")

    def _lay_out(self) -> None:
        self.layer_name, self.summary, self.message, self.steps = (_plain_label() for _ in range(4))
        self.axes, self.operation, self.output = QLineEdit(), QComboBox(), file_field(is_output=True)
        self.axes.setToolTip("A letter for each axis: T time, Z depth, C channel, M tile, Y, X, S colour, I any other")
        self.output.setPlaceholderText("memory")
        self.output.setToolTip("A file for a result that is too large for memory. Its ending sets the format")
        for group in dict.fromkeys(entry["group"] for entry in self._entries.values()):
            self.operation.insertSeparator(self.operation.count())
            self.operation.addItems([name for name, entry in self._entries.items() if entry["group"] == group])
        self.operation.removeItem(0)
        self._scroll = QScrollArea(widgetResizable=True)
        self.previews, self.bar = QCheckBox("Preview the visible plane"), QProgressBar()
        self.run_button, self.cancel_button = QPushButton("Run"), QPushButton("Cancel")
        self.save_button = QPushButton("Save the steps as a recipe…")

        choices, target, buttons, layout = QFormLayout(), QFormLayout(), QHBoxLayout(), QVBoxLayout(self)
        for label, field in (("Layer", self.layer_name), ("Axes", self.axes), ("Operation", self.operation)):
            choices.addRow(label, field)
        target.addRow("Write to", self.output)
        buttons.addWidget(self.run_button)
        buttons.addWidget(self.cancel_button)
        layout.addLayout(choices)
        layout.addWidget(self.summary)
        layout.addWidget(self._scroll, stretch=1)
        layout.addWidget(self.previews)
        layout.addLayout(target)
        layout.addLayout(buttons)
        for widget in (self.bar, self.message, self.steps, self.save_button):
            layout.addWidget(widget)

    def _choose_operation(self, name: str) -> None:
        self.summary.setText(self._entries[name]["summary"] + ".")
        self.form = OptionsForm(self._entries[name])
        self.form.changed.connect(self._renew_preview)
        self._scroll.setWidget(self.form)
        self._renew_preview()

    def _choose_layer(self, _: Any = None) -> None:
        layer = self._viewer.layers.selection.active
        if not hasattr(layer, "level_shapes") or MARK in layer.metadata:
            layer = self._layer if self._layer in self._viewer.layers else None
        if layer is self._layer and layer is not None:
            return
        self._layer = layer
        self._preview.forget()
        source = None if layer is None else source_of(layer)
        steps = [name for name, _ in source.steps] if source else []
        self.layer_name.setText("Select an image layer" if layer is None else layer.name)
        self.axes.setText(source.image.axes if source else "")
        self.axes.setEnabled(not steps)
        self.steps.setText("Steps so far: " + " → ".join(steps) if steps else "")
        self.save_button.setEnabled(bool(steps))
        self._renew_preview()

    def _source(self) -> Source:
        if self._layer is None:
            raise ArgumentError("select an image layer first")
        return source_of(self._layer).with_axes(self.axes.text().strip().upper())

    def _renew_preview(self, _: Any = None) -> None:
        self._pause.start()

    def _follow_camera(self, _: Any) -> None:
        if self._layer is not None and self._layer.level_shapes[0].max() > _work.PREVIEW_SIDE:
            self._renew_preview()

    def _start_preview(self) -> None:
        if self._is_running:
            return
        name = self.operation.currentText()
        if not self.previews.isChecked() or self._layer is None or self._entries[name]["role"] == "measurement":
            if self._worker.is_busy:
                self._cancel()
            return self._preview.remove()
        try:
            source, step = self._source(), (name, self.form.values(with_outputs=False))
        except Error as error:
            return self._end(str(error))
        key, sight = (id(self._layer.data), source.image.axes, step), sight_of(self._viewer, self._layer, source)

        def show(layers: list[LayerData]) -> None:
            self._end("")
            self._preview.show(layers)

        self._begin()
        self._worker.start(lambda call: self._preview.compute(key, source, step, sight, call), show)

    def _run(self) -> None:
        name, output = self.operation.currentText(), os.path.expanduser(self.output.text().strip())
        try:
            source, step = self._source(), (name, self.form.values())
        except Error as error:
            return self._end(str(error))

        def task(call: Any) -> tuple[list[LayerData], Report]:
            if self._entries[name]["role"] == "measurement":
                return [], _work.measure(source, step, call)
            result, report = _work.run(source, step, output, call)
            return layers_of(result, name), report

        self._is_running = True
        self._begin()
        self._worker.start(task, self._add_result)

    def _add_result(self, result: tuple[list[LayerData], Report]) -> None:
        layers, report = result
        self.previews.setChecked(False)
        self.output.clear()
        self._preview.remove()
        extent = self._viewer.layers.extent.world
        for data, about, _ in layers:
            self._viewer.add_image(data, **about)
        if not np.array_equal(extent, self._viewer.layers.extent.world):
            self._viewer.reset_view()
        self._end("\n".join([*(f"Warning: {text}" for text in report.get("warnings", ())), report.summary or "Done"]))

    def _begin(self) -> None:
        self.bar.setRange(0, 0)
        self.bar.show()
        self.run_button.setEnabled(not self._is_running)
        self.cancel_button.setEnabled(True)

    def _show_progress(self, share: float) -> None:
        if share > 0:
            self.bar.setRange(0, 1000)
            self.bar.setValue(round(1000 * share))

    def _cancel(self) -> None:
        self._worker.cancel()
        self._end("Cancelled")

    def _end(self, message: str) -> None:
        self._is_running = False
        self.bar.hide()
        self.run_button.setEnabled(True)
        self.cancel_button.setEnabled(False)
        self.message.setText(message)
        # A preview of other settings must not pass for one of those that failed.
        if message:
            self._preview.remove()

    def _save_recipe(self) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save the recipe", "recipe.toml", "Recipes (*.toml)")[0]:
            Path(path).write_text(source_of(self._layer).recipe(), encoding="utf-8")
            self.message.setText(f"Saved. Run it with: voxelmill run {Path(path).name} IN OUT")
