"""Write the typed functions and the stub that follow from the built extension: generate.py PACKAGE_FOLDER."""

import importlib.util
import sys
import textwrap
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from nanobind.stubgen import StubGen

TYPES = {
    "flag": "bool",
    "integer": "int",
    "number": "float",
    "text": "str",
    "numbers": "Numbers",
    "image": "Any",
    "lazy image": "Any",
    "input path": "Path",
    "output path": "Path",
    "geometry": "Geometry | Path",
    "callback": "Callback",
}
COMMON = {
    "color": ("bool = False", "Take the last axis of a bare array as colour samples."),
    "device": ('str = "auto"', '"auto", "cpu", "cuda[:n]" or "opencl[:n]".'),
    "out": ("Any = None", "An array of the result's shape and type, to receive it."),
    "memory": ("Memory = None", 'Working memory, in bytes or such as "2G".'),
    "threads": ("int | None = None", "CPU threads; all cores if not given."),
    "progress": ("Progress = None", "Gets the bytes that are done, and in all. What it raises ends the call."),
}
# The type and the meaning of what _results.of_NAME makes. Any other operation gives its image, or else its report.
RESULTS = {
    "align": ("tuple[ImageT, Alignment]", "The aligned stack, and a list with each frame's Registration."),
    "register": ("Registration", "The transform and its verdict. A blank or unrelated frame is not `ok`."),
    "stitch": ("tuple[ImageT, Mosaic]", "The mosaic, and where each tile lies in it."),
    "sift": ("Any", "A structured array of KEYPOINT for NumPy input, and otherwise Keypoints where the image is."),
    "statistics": ("Statistics", "The count, minimum, maximum, mean and percentiles."),
}
OF_IMAGES = ("ImageT", "An array of the input's kind, or an Image with its `.report` for an Image or a LazyImage.")
OF_MEASUREMENTS = ("Report", "The report.")
HEADER = '''"""The operations of the catalog. Generated from their option descriptions."""

from typing import Any, cast

from . import _results
from ._beams import Geometry
from ._call import Callback, ImageT, Memory, Numbers, Progress
from ._catalog import apply
from ._files import Path
from ._mosaic import Mosaic
from ._report import Report
from ._results import Statistics
from ._transforms import Alignment, Registration

'''


def parameter(option: dict[str, Any]) -> str:
    annotation = "Any" if "uint16" in option["choices"] else TYPES[option["kind"]]
    if {"true", "false"} <= set(option["choices"]):
        annotation = "bool | str"
    if option["required"]:
        return f"{option['name']}: {annotation}"
    default = option["default"]
    if isinstance(default, list):
        default = default[0] if len(default) == 1 else tuple(default)
    if default is None and annotation not in ("Any", "Callback"):
        annotation += " | None"
    return f"{option['name']}: {annotation} = {default!r}"


def docstring(entry: dict[str, Any], common: list[str], returns: str) -> str:
    arguments = {entry["input"]: "A NumPy, CuPy or PyTorch array, an Image, or a LazyImage."}
    for option in entry["options"]:
        arguments[option["name"]] = option["help"] + (f" ({option['allowed']})." if option["allowed"] else ".")
    arguments |= {name: COMMON[name][1] for name in common}
    lines = [
        textwrap.fill(f"{name}: {text}", 116, initial_indent=" " * 8, subsequent_indent=" " * 12)
        for name, text in arguments.items()
    ]
    return f"{entry['summary']}.\n\n    Args:\n" + "\n".join(lines) + f"\n\n    Returns:\n        {returns}\n    "


def function(entry: dict[str, Any]) -> str:
    name, first, is_measurement = entry["name"], entry["input"], entry["role"] == "measurement"
    annotation, returns = RESULTS.get(name, OF_MEASUREMENTS if is_measurement else OF_IMAGES)
    common = [key for key in COMMON if not (is_measurement and key == "out")]
    options = sorted(entry["options"], key=lambda option: not option["required"])
    parameters = [
        f"{first}: {'Any' if is_measurement else 'ImageT'}",
        *(parameter(option) for option in options if option["positional"]),
        "*",
        *(parameter(option) for option in options if not option["positional"]),
        *(f"{key}: {COMMON[key][0]}" for key in common),
    ]
    values = "".join(f"        {option['name']!r}: {option['name']},\n" for option in options)
    keywords = [f"{key}={key}" for key in common] + [f"argument={first!r}"]
    keywords += ["is_measurement=True"] * is_measurement + ["wants_report=True"] * (is_measurement or name in RESULTS)
    call = f"apply({name!r}, {first}, options, {', '.join(keywords)})"
    if name in RESULTS:
        result = f"_results.of_{name}(*{call})"
    else:
        result = f"cast(Report, {call}[1])" if is_measurement else f"cast(ImageT, {call}[0])"
    return (
        f"\ndef {name}({', '.join(parameters)}) -> {annotation}:\n"
        f'    r"""{docstring(entry, common, returns)}"""\n'
        f"    options: dict[str, Any] = {{\n{values}    }}\n"
        f"    return {result}\n"
    )


def main(package: Path) -> None:
    # The package cannot be imported before this has run, but the extension alone can.
    spec = importlib.util.spec_from_file_location("_native", package / f"_native{EXTENSION_SUFFIXES[0]}")
    if spec is None or spec.loader is None:
        sys.exit(f"there is no extension module in {package}")
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    entries = native.catalog()
    names = f"__all__ = {[entry['name'] for entry in entries]}\n\n"
    (package / "_operations.py").write_text(HEADER + names + "\n".join(map(function, entries)), encoding="utf-8")
    stub = StubGen(native)
    stub.put(native)
    (package / "_native.pyi").write_text(stub.get(), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
