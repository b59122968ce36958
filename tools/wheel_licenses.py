"""Add the licence of every library inside a wheel, and refuse the GPL: wheel_licenses.py WHEEL FOLDER.

It also puts our own launcher in. It runs in the conda environment that the wheel was built in.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HEADER_ONLY = ["cli11", "dlpack", "eigen", "libhwy", "nlohmann_json", "opencl-headers", "tomlplusplus"]


def packages_inside(unpacked: Path) -> dict[str, dict[str, Any]]:
    records = [json.loads(path.read_text()) for path in Path(sys.prefix, "conda-meta").glob("*.json")]
    owners = {name: record for record in records for name in record["files"]}
    inside = {record["name"]: record for record in records if record["name"] in HEADER_ONLY}
    for library in unpacked.glob("voxelmill.libs/*"):
        # auditwheel puts a hash into each name.
        name = "lib/" + re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
        if name not in owners:
            sys.exit(f"{library.name} is not from the conda environment, so its licence is unknown")
        inside[owners[name]["name"]] = owners[name]
    return inside


def add_licenses(unpacked: Path) -> None:
    folder = next(unpacked.glob("*.dist-info")) / "licenses/third-party"
    lines = []
    for name, record in sorted(packages_inside(unpacked).items()):
        if name == "xz":
            # The package's GPL is that of its scripts, and the wheel has only the library.
            lines.append(f"liblzma {record['version']}: public domain\n")
            continue
        if re.search(r"(?<!L)GPL", record["license"]):
            sys.exit(f"{name} is under {record['license']}, and may not be in the wheel")
        info = Path(record["link"]["source"], "info")
        (folder / name).mkdir(parents=True)
        # A few packages name their licence without carrying its text.
        for text in (path for path in [*info.glob("licenses/**/*"), *info.glob("LICENSE*")] if path.is_file()):
            shutil.copy(text, folder / name)
        home = json.loads((info / "about.json").read_text()).get("home", "")
        lines.append(f"{name} {record['version']}: {record['license']}, source at {home}\n")
    nanobind = next(Path(sys.prefix).glob("lib/python3*/site-packages/nanobind-*.dist-info"))
    shutil.copytree(
        nanobind, folder / "nanobind", ignore=lambda _, names: [n for n in names if "licen" not in n.lower()]
    )
    (folder / "README").write_text("".join([*lines, "nanobind: BSD-3-Clause\n"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "wheel", "unpack", "--dest", scratch, sys.argv[1]], check=True)
        unpacked = next(Path(scratch).iterdir())
        add_licenses(unpacked)
        shutil.copyfile(Path(__file__).with_name("wheel_launcher.py"), next(unpacked.glob("*.data/scripts/voxelmill")))
        subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", sys.argv[2], unpacked], check=True)
