#!/usr/bin/env bash
# Builds dist/: the sdist, and from it a wheel that carries its libraries and their licences. Needs micromamba.
#
#   tools/build_wheel.sh [PYTHON_VERSION]
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PYTHON=${1:-3.12}
WORK=${VOXELMILL_BUILD:-$ROOT/build}/wheel-$PYTHON
ENV=$WORK/env
inside() { env -u PYTHONPATH micromamba run -p "$ENV" "$@"; }

if ! cmp -s "$ROOT/tools/wheel-environment.yml" "$ENV/made-from.yml"; then
  micromamba create -q -y -p "$ENV" -f "$ROOT/tools/wheel-environment.yml" "python=$PYTHON"
  # Only headers, but packaged as if they needed a newer runtime.
  micromamba install -q -y -p "$ENV" -c conda-forge --override-channels --no-deps opencl-headers
  inside python -m pip install -q auditwheel build nanobind patchelf wheel
  cp "$ROOT/tools/wheel-environment.yml" "$ENV/made-from.yml"
fi

rm -rf "$WORK/plain" "$WORK/repaired"
inside python -m build --outdir "$WORK/plain" "$ROOT"
inside auditwheel repair --strip --wheel-dir "$WORK/repaired" "$WORK"/plain/*.whl
mkdir -p "$ROOT/dist"
inside python "$ROOT/tools/wheel_licenses.py" "$WORK"/repaired/*.whl "$ROOT/dist"
cp "$WORK"/plain/*.tar.gz "$ROOT/dist"
