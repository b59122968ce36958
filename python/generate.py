"""Write the typed functions and the stub that follow from the built extension: generate.py PACKAGE_FOLDER."""

import importlib.util
import sys
import textwrap
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from nanobind.stubgen import StubGen

TYPES = {"flag": "bool", "integer": "int", "number": "float", "text": "str", "numbers": "Numbers", "image": "Any"}
COMMON = {
    "color": ("bool = False", "Take the last axis of a bare array as colour samples."),
    "device": ('str = "auto"', '"auto", "cpu", "cuda[:n]" or "opencl[:n]".'),
    "out": ("Any = None", "An array of the result's shape and type, to receive it."),
    "memory": ("Memory = None", 'Working memory, in bytes or such as "2G".'),
    "threads": ("int | None = None", "CPU threads; all cores if not given."),
}
HEADER = '''"""The operations of the catalog. Generated from their option descriptions."""

from typing import Any, cast

from ._call import ImageT, Memory, Numbers, apply, image_option

'''


def parameter(option: dict[str, Any]) -> str:
    annotation = "Any" if "uint16" in option["choices"] else TYPES[option["kind"]]
    if option["required"]:
        return f"{option['name']}: {annotation}"
    default = option["default"]
    if isinstance(default, list):
        default = default[0] if len(default) == 1 else tuple(default)
    if default is None and annotation != "Any":
        annotation += " | None"
    return f"{option['name']}: {annotation} = {default!r}"


def docstring(entry: dict[str, Any]) -> str:
    arguments = {"image": "A NumPy, CuPy or PyTorch array, or an Image. The result is of the same kind."}
    for option in entry["options"]:
        arguments[option["name"]] = option["help"] + (f" ({option['allowed']})." if option["allowed"] else ".")
    arguments |= {name: text for name, (_, text) in COMMON.items()}
    lines = [
        textwrap.fill(f"{name}: {text}", 116, initial_indent=" " * 8, subsequent_indent=" " * 12)
        for name, text in arguments.items()
    ]
    return f"{entry['summary']}.\n\n    Args:\n" + "\n".join(lines) + "\n    "


def function(entry: dict[str, Any]) -> str:
    options = sorted(entry["options"], key=lambda option: not option["required"])
    common = [f"{name}: {declaration}" for name, (declaration, _) in COMMON.items()]
    parameters = ", ".join(["image: ImageT", *map(parameter, options), "*", *common])
    values = ", ".join(
        f"{name!r}: " + (f"image_option({name}, {name!r})" if kind == "image" else name)
        for name, kind in ((option["name"], option["kind"]) for option in options)
    )
    return (
        f"\ndef {entry['name']}({parameters}) -> ImageT:\n"
        f'    r"""{docstring(entry)}"""\n'
        f"    return cast(ImageT, apply({entry['name']!r}, image, {{{values}}}, {', '.join(COMMON)}))\n"
    )


def main(package: Path) -> None:
    # The package cannot be imported before this has run, but the extension alone can.
    spec = importlib.util.spec_from_file_location("_native", package / f"_native{EXTENSION_SUFFIXES[0]}")
    if spec is None or spec.loader is None:
        sys.exit(f"there is no extension module in {package}")
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    entries = [entry for entry in native.catalog() if entry["generate_python"]]
    names = f"__all__ = {[entry['name'] for entry in entries]}\n\n"
    (package / "_operations.py").write_text(HEADER + names + "\n".join(map(function, entries)), encoding="utf-8")
    stub = StubGen(native)
    stub.put(native)
    (package / "_native.pyi").write_text(stub.get(), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
