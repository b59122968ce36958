"""The bar that a long call shows in a notebook."""

import sys
import threading
from typing import Any


class Bar:
    def __init__(self, display: Any) -> None:
        self._handle = display({"text/html": ""}, raw=True, display_id=True)

    def show(self, done: int, total: int, seconds: float) -> None:
        # Without a value it only moves, as it must while a job measures, or is one piece.
        value, share = (f' value="{done}" max="{total}"', f"{done / total:.0%}, ") if done else ("", "")
        self._handle.update({"text/html": f"<progress{value}></progress> {share}{seconds:.0f} s"}, raw=True)

    def close(self) -> None:
        self._handle.update({"text/html": ""}, raw=True)


def notebook_bar() -> Bar | None:
    """None unless this is a notebook's own thread."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    return (
        Bar(sys.modules["IPython.display"].display) if threading.current_thread() is threading.main_thread() else None
    )
