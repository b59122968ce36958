# Installs what a task needs and builds the project. Sourced by ./run and .ci/run, with ROOT set.
# Each list tools/debian-NAME.txt or tools/python-NAME.txt is one group of packages.

BUILD=${VOXELMILL_BUILD:-$ROOT/build}

# The environment of environment.yml holds every package already.
in_conda() { [ -n "${CONDA_PREFIX:-}" ] && [ -f "$CONDA_PREFIX/include/hwy/highway.h" ]; }

need_debian() {
  in_conda && return
  local package missing=() sudo=()
  if ! command -v dpkg-query >/dev/null; then
    echo "run: this is not Debian or Ubuntu; create and activate the conda environment of environment.yml" >&2
    exit 1
  fi
  for package in $(for group; do cat "$ROOT/tools/debian-$group.txt"; done); do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -eq 0 ] && return
  echo "run: installing ${missing[*]}" >&2
  [ "$(id -u)" -eq 0 ] || sudo=(sudo)
  if ! { "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"; } >/dev/null; then
    echo "run: could not install them; without root, use the conda environment of environment.yml" >&2
    exit 1
  fi
}

need_python() {
  in_conda && return
  local group list
  [ -x "$BUILD/venv/bin/pip" ] || /usr/bin/python3 -m venv "$BUILD/venv"
  export VIRTUAL_ENV=$BUILD/venv PATH=$BUILD/venv/bin:$PATH
  for group; do
    list=$ROOT/tools/python-$group.txt
    cmp -s "$list" "$VIRTUAL_ENV/$group.txt" && continue
    echo "run: installing the Python packages of tools/python-$group.txt" >&2
    python -m pip install --quiet --disable-pip-version-check -r "$list" >&2
    cp "$list" "$VIRTUAL_ENV/$group.txt"
  done
}

# phase NAME COMMAND...: runs the command, and in CI says how long it took.
phase() {
  local start=$SECONDS
  "${@:2}"
  [ -z "${CI:-}" ] || echo "== $1: $((SECONDS - start)) s"
}

# Runs a step quietly, and shows its output if it fails.
quietly() { "$@" >"$BUILD/step.log" 2>&1 || { cat "$BUILD/step.log" >&2 && exit 1; }; }

# build [CMake options]: builds the command and the Python package, and puts both on their paths.
build() {
  mkdir -p "$BUILD"
  if [ $# -gt 0 ] || [ ! -f "$BUILD/build.ninja" ]; then
    [ -f "$BUILD/bin/voxelmill" ] || echo "run: building; the first time takes a few minutes" >&2
    quietly cmake -S "$ROOT" -B "$BUILD" -G Ninja -DCMAKE_UNITY_BUILD=ON -DVOXELMILL_PYTHON=ON \
      -DPython_EXECUTABLE="$(command -v python)" ${CONDA_PREFIX:+-DCMAKE_PREFIX_PATH="$CONDA_PREFIX"} "$@"
  fi
  quietly cmake --build "$BUILD" --parallel "$(nproc)"
  export PATH=$BUILD/bin:$PATH PYTHONPATH=$BUILD/python${PYTHONPATH:+:$PYTHONPATH}
}

set_up() {
  need_debian build
  need_python build
  if [ -e /dev/nvidiactl ]; then need_python cuda; fi
}

set_up_tests() {
  set_up
  need_debian test
  need_python demo cuda test
  local headers=("${VIRTUAL_ENV:-$CONDA_PREFIX}"/{lib/python3*/site-packages/nvidia/cu1*,targets/*})
  build -DVOXELMILL_TESTS=ON -DVOXELMILL_WERROR="${CI:-OFF}" -DVOXELMILL_CUDA_HEADERS="$(IFS=';' && echo "${headers[*]}")"
}
