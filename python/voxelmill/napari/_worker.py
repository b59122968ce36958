"""One task at a time, off the interface's thread."""

import threading
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QObject, Signal

from .. import _native
from .._call import make_call


class Worker(QObject):
    """A new task cancels the last and waits for it. Only the newest is heard from, on the interface's thread."""

    progressed = Signal(float)
    failed = Signal(str)
    _ended = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._call: _native.Call | None = None
        self._turn = threading.Lock()
        self._ended.connect(self._conclude)

    @property
    def is_busy(self) -> bool:
        return self._call is not None

    def start(self, task: Callable[[_native.Call], Any], on_result: Callable[[Any], None]) -> None:
        self.cancel()
        call = self._call = make_call("auto", progress=lambda done, total: self.progressed.emit(done / total))

        def work() -> None:
            try:
                with self._turn:
                    if self._call is call:
                        result = task(call)
                        self._ended.emit(call, lambda: on_result(result))
            except Exception as error:
                message = str(error) or type(error).__name__
                self._ended.emit(call, lambda: self.failed.emit(message))

        threading.Thread(target=work, name="voxelmill").start()

    def cancel(self) -> None:
        if self._call is not None:
            self._call.cancel()
        self._call = None

    def _conclude(self, call: _native.Call, tell: Callable[[], None]) -> None:
        if call is self._call:
            self._call = None
            tell()
