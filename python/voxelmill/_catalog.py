"""Every operation by name, and options in the form that their kind asks for."""

import functools
import os
from typing import Any

from . import _native
from ._arrays import borrow
from ._beams import native_geometry
from ._call import (
    Memory,
    Progress,
    Unloaded,
    from_native,
    make_call,
    plain_option,
    report_from,
    to_native,
)
from ._errors import ArgumentError
from ._foreign import ForeignArray, streamed
from ._image import Image


def catalog() -> list[dict[str, Any]]:
    """Every operation, from which the command, recipes, the Python functions and Dask's are made.

    Each has its "name", "group", "summary", the name of its "input", its "role" ("image", "analytic", "iterative" or
    "measurement") and its "options". An option has its "name", "help", "kind", "default", "choices", what is "allowed"
    in words, and whether it is "required". The "main_options" are those that most people need, and the "example" is
    what follows the subcommand.
    """
    return list(_native.catalog())


@functools.cache
def _options_of(operation: str) -> dict[str, dict[str, Any]]:
    entries = [entry for entry in catalog() if entry["name"] == operation]
    return {option["name"]: option for entry in entries for option in entry["options"]}


@functools.cache
def _optional_in(operation: str) -> set[str]:
    """The options for which None means that they are not given."""
    known = _options_of(operation)
    return {name for name, option in known.items() if option["default"] is None and not option["required"]}


@functools.cache
def _plain_defaults(operation: str) -> dict[str, Any]:
    defaults = {name: option["default"] for name, option in _options_of(operation).items()}
    return {name: value for name, value in defaults.items() if isinstance(value, (int, float, str))}


def is_path(value: Any) -> bool:
    return isinstance(value, (str, os.PathLike))


def _native_value(option: dict[str, Any], value: Any, color: bool) -> Any:
    name, kind = option["name"], option["kind"]
    if kind not in ("geometry", "callback", "image", "lazy image") or value is None or is_path(value):
        return plain_option(value)
    if kind == "geometry":
        return native_geometry(value)
    if kind == "callback":
        if not callable(value):
            raise ArgumentError(f"{name} is {value!r}; it must be a function of the iteration and the residual")
        return value
    if option["words"] and hasattr(value, "__index__") and not getattr(value, "shape", ()):
        return plain_option(value)
    value = streamed(value, color and option["like_input"])
    if isinstance(value, Unloaded):
        return value._open(make_call("cpu"))
    return to_native(value, name, color=color and option["like_input"])[0]


def native_options(operation: str, options: dict[str, Any], color: bool = False) -> dict[str, Any]:
    """An unknown name is passed on, for the library to refuse."""
    known, unset = _options_of(operation), _optional_in(operation)
    if "angles_deg" in known and options.get("angles") is not None and not is_path(options["angles"]):
        if options.get("angles_deg") is not None:
            raise ArgumentError("give only one of angles, angles_deg and arc")
        options = options | {"angles": "", "angles_deg": options["angles"]}
    return {
        name: _native_value(known[name], value, color) if name in known else plain_option(value)
        for name, value in options.items()
        if value is not None or name not in unset
    }


def _without_defaults(operation: str, options: dict[str, Any]) -> dict[str, Any]:
    """Setting an option takes a microsecond or two, which counts beside a GPU's quickest kernels."""
    defaults = _plain_defaults(operation)
    return {
        name: value
        for name, value in options.items()
        if name not in defaults or type(value) is not type(defaults[name]) or value != defaults[name]
    }


def apply(
    name: str,
    image: Any,
    options: dict[str, Any],
    *,
    color: bool = False,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
    progress: Progress = None,
    argument: str = "image",
    is_measurement: bool = False,
    wants_report: bool = False,
) -> tuple[Any, Any]:
    """Run an operation: its image, or None for a measurement, and its report. `argument` names `image` in errors."""
    if name in ("add", "subtract", "convolve") and out is not None and options.get("dtype") is None:
        options = options | {"dtype": borrow(out.data if isinstance(out, Image) else out, "out").array.dtype}
    settings = native_options(name, _without_defaults(name, options), color)
    result: _native.Image | None
    source = streamed(image, color)
    if isinstance(source, Unloaded):
        borrowed, call = None, make_call(device, memory, threads, 0, out, progress)
        lazy = source._open(call, (name, settings))
        result, found = (None, lazy.report(call)) if is_measurement else lazy.whole(call)
    else:
        native, borrowed = to_native(image, argument, color=color)
        call = make_call(device, memory, threads, borrowed.stream, out, progress)
        wants_report = wants_report or isinstance(image, Image) or isinstance(out, Image)
        result, found = _native.apply(name, native, settings, wants_report, call)
    like = image if isinstance(source, ForeignArray) and source.is_bare else source
    report = report_from(found, borrowed) if wants_report or borrowed is None else {}
    return None if result is None else from_native(result, like, borrowed, out, report), report
