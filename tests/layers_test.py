"""Includes point one way, the compute library knows no file format, the formats know no subject, and no names clash."""

import re
from collections import Counter
from pathlib import Path

SOURCES = Path(__file__).parents[1] / "src/voxelmill"
LAYERS = [
    ["core"],
    ["device"],
    ["stream"],
    ["texture", "fft"],
    ["kernel"],
    ["resample"],
    ["pixel", "denoise"],
    ["color", "filter"],
    ["transform"],
    ["features"],
    ["align", "tomo", "lightsheet"],
    ["io"],
    ["report"],
    ["jobs", "catalog"],
    ["cli", "voxelmill.hpp"],
]
RANK = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}


def may_include(own, other):
    if own == other or {own, other} == {"jobs", "catalog"}:
        return True
    return RANK[other] <= RANK["stream"] if own == "io" else RANK[other] < RANK[own]


def test_includes_point_down():
    wrong = []
    for path in SOURCES.rglob("*"):
        if path.suffix in (".cpp", ".hpp", ".kernel") and not path.stem.endswith("_test"):
            own = path.relative_to(SOURCES).parts[0]
            for other in re.findall(r'#include "voxelmill/(\w+)/', path.read_text()):
                if not may_include(own, other):
                    wrong.append(f"{path.relative_to(SOURCES)} includes {other}")
    assert wrong == []


def types_defined_in(path):
    """With their namespaces. Those in a namespace without a name are left out."""
    namespaces = []
    for line in path.read_text().splitlines():
        if opened := re.fullmatch(r"namespace ?([\w:]*) ?\{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (defined := re.match(r"(?:struct|class|enum(?: class)?) (\w+) [^;]*\{", line)) and all(namespaces):
            yield "::".join([*namespaces, defined[1]])


def test_no_two_types_share_a_name():
    """The linker would give one of them the other's constructors and destructor, and say nothing."""
    counts = Counter(name for path in SOURCES.rglob("*.[ch]pp") for name in set(types_defined_in(path)))
    assert "voxelmill::Array" in counts
    assert [name for name, count in counts.items() if count > 1] == []
