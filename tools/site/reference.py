"""The reference of every public name: Python's from the package, and C++'s from the installed headers."""

import ast
import html
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import voxelmill

PACKAGE = Path(voxelmill.__file__).parent
MODULES = ("voxelmill", "voxelmill.dask", "voxelmill.torch", "voxelmill.compat.silx")
Definition = ast.FunctionDef | ast.ClassDef


def _path_of(module: str) -> Path:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def public_definitions(path: Path) -> Iterator[Definition]:
    """What a module defines or exports. It is read and not run, so Dask and PyTorch need not be there."""
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        for each in node.body if isinstance(node, ast.Try) else [node]:
            if isinstance(each, Definition) and not each.name.startswith("_"):
                yield each
            elif isinstance(each, ast.ImportFrom) and each.level == 1 and each.module != "_native":
                names = {name.name for name in each.names if name.asname == name.name or name.name == "*"}
                inner = public_definitions(path.with_name(f"{each.module}.py")) if names else ()
                yield from (found for found in inner if found.name in names or "*" in names)


def _prose(text: str) -> str:
    """Only code spans are markup."""
    parts = re.split(r"(`[^`]*`)", text)
    return "".join(
        part if part.startswith("`") else re.sub(r"([*_\[\]])", r"\\\1", html.escape(part, quote=False))
        for part in parts
    )


def _docstring(node: Definition) -> str:
    """The items of a section such as "Args:" become a list."""
    lines: list[str] = []
    for line in (ast.get_docstring(node) or "").splitlines():
        if re.fullmatch(r"[A-Z]\w+:", line):
            lines += [f"**{line}**", ""]
        elif item := re.fullmatch(r"    ([\w*, ]+): (.*)", line):
            lines.append(f"- `{item[1]}`: {_prose(item[2])}")
        else:
            lines.append(_prose(line.strip()))
    return "\n".join(lines)


def _signature(name: str, function: ast.FunctionDef) -> str:
    if any(ast.unparse(each) == "property" for each in function.decorator_list):
        return f"{name}: {ast.unparse(function.returns)}" if function.returns else name
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(function.args))
    returns = f" -> {ast.unparse(function.returns)}" if function.returns and function.name != "__init__" else ""
    return f"{name}({arguments}){returns}"


def _entry(node: Definition) -> str:
    if isinstance(node, ast.FunctionDef):
        return f"### {node.name}\n\n```python\n{_signature(node.name, node)}\n```\n\n{_docstring(node)}\n"
    fields = [ast.unparse(each) for each in node.body if isinstance(each, ast.AnnAssign)]
    shown = "".join(f"\n    {field}" for field in fields if not field.startswith("_"))
    bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
    text = f"### {node.name}\n\n```python\nclass {node.name}{bases}{shown}\n```\n\n{_docstring(node)}\n"
    for method in node.body:
        if isinstance(method, ast.FunctionDef) and (method.name in ("__init__", "__call__") or method.name[0] != "_"):
            name = {"__init__": node.name, "__call__": node.name.lower()}.get(method.name, f"{node.name}.{method.name}")
            text += f"\n```python\n{_signature(name, method)}\n```\n\n{_docstring(method)}\n"
    return text


def _constants(module: Any, described: set[str]) -> list[str]:
    names = [name for name in vars(module) if name[0] != "_" and name not in described]
    values = {name: getattr(module, name) for name in names}
    return [
        f"### {name}\n\n```python\n{value!r}\n```\n" for name, value in values.items() if not inspect.ismodule(value)
    ]


def python_page() -> str:
    """Fails if a public function or class has no docstring."""
    parts = ["# Python reference\n\nMade from the package's own signatures and docstrings.\n"]
    for module in MODULES:
        definitions = sorted(public_definitions(_path_of(module)), key=lambda node: node.name.lower())
        if bare := [node.name for node in definitions if not ast.get_docstring(node)]:
            raise SystemExit(f"{module} has no docstring for {', '.join(bare)}")
        about = ast.get_docstring(ast.parse(_path_of(module).read_text(encoding="utf-8"))) or ""
        parts += [f"## {module}\n\n{_prose(about)}\n", *map(_entry, definitions)]
        if module == "voxelmill":
            parts += _constants(voxelmill, {node.name for node in definitions})
    return "\n".join(parts)


def cpp_page(root: Path) -> str:
    parts = ["# C++ reference\n\nThe installed headers. `<voxelmill/voxelmill.hpp>` includes them all.\n"]
    for name in (root / "cmake/public-headers.txt").read_text().split():
        lines = (root / "src/voxelmill" / name).read_text(encoding="utf-8").splitlines()
        kept = "\n".join(line for line in lines if not line.startswith(("#pragma", "#include")))
        text = re.sub(r"\n{3,}", "\n\n", kept).strip()
        parts.append(f"## {name}\n\n```cpp\n{text}\n```\n")
    return "\n".join(parts)
