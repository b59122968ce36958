"""Fuzz the parsers: run.py BUILD SECONDS [FAMILY...]. BUILD is made by Clang with -DVOXELMILL_SANITIZE=ON.

The corpus, the logs and any input that fails are kept in BUILD/fuzz.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import FAMILIES


def fuzz(build: Path, seconds: int, family: str) -> bool:
    corpus, log = build / "fuzz" / family, build / "fuzz" / f"{family}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(FAMILIES[family]()):
        (corpus / f"seed-{number}").write_bytes(content)
    options = [f"-max_total_time={seconds}", "-max_len=8192", "-timeout=60", f"-artifact_prefix={corpus}-"]
    command = [str(build / "bin/voxelmill_fuzz"), *options, "-print_final_stats=1", str(corpus)]
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=in_memory) as scratch, log.open("w") as output:
        done = subprocess.run(
            command, cwd=scratch, env=os.environ | {"VOXELMILL_FUZZ": family}, stderr=output, check=False
        )
    report = log.read_text(errors="replace")
    print(family, report[-6000:] if done.returncode else re.findall(r"Done .*", report)[0], flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    results = [fuzz(Path(sys.argv[1]).resolve(), int(sys.argv[2]), family) for family in sys.argv[3:] or FAMILIES]
    sys.exit(not all(results))
