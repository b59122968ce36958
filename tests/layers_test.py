"""Includes point one way, and the compute library knows no file format."""

import re
from pathlib import Path

SOURCES = Path(__file__).parents[1] / "src/voxelmill"
LAYERS = [
    ["core"],
    ["device"],
    ["stream"],
    ["texture", "fft"],
    ["kernel"],
    ["pixel"],
    ["color", "filter"],
    ["geometry"],
    ["features"],
    ["align", "tomo", "lightsheet"],
    ["io"],
    ["catalog"],
    ["cli", "voxelmill.hpp"],
]
RANK = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}


def test_includes_point_down():
    wrong = []
    for path in SOURCES.rglob("*"):
        if path.suffix in (".cpp", ".hpp", ".kernel") and not path.stem.endswith("_test"):
            own = path.relative_to(SOURCES).parts[0]
            for other in re.findall(r'#include "voxelmill/(\w+)/', path.read_text()):
                if other != own and RANK[other] >= RANK[own]:
                    wrong.append(f"{path.relative_to(SOURCES)} includes {other}")
    assert wrong == []
