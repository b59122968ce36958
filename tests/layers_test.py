"""Includes point one way, the compute library knows no file format, and the formats know no subject."""

import re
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
