# Set-up shared by the scripts of build-aux and .ci/run, which source it.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/_venv
torch_version=2.10.0
vision_version=0.25.0
openvino_version=2026.5.1
# Line numbers are all that a sanitiser's report needs, and they link in a fraction of the time.
# shellcheck disable=SC2034
sanitize_options=("-Db_sanitize=address,undefined" -Ddebug=false -Dc_args=-g1)

say() {
  printf '%s\n' "$*" >&2
}

as_root() {
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    say "This needs root, and sudo is not installed. As root, run: $*"
    return 1
  fi
}

# install_packages GROUP...: installs what is missing of those groups of packages.txt.
install_packages() {
  local group names name missing=()

  while read -r group names; do
    [[ -n $group && " $* " == *" $group "* ]] || continue
    for name in $names; do
      [ "$(dpkg-query -W -f='${db:Status-Status}\n' "$name" 2>/dev/null | sort -u)" = installed ] ||
        missing+=("$name")
    done
  done <"$root/build-aux/packages.txt"

  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    say "This system has no apt-get. If the build fails, install its equivalents of: ${missing[*]}"
    return 0
  fi
  say "Installing with apt-get: ${missing[*]}"
  as_root apt-get update -qq || say "Could not update the package lists; trying the old ones."
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# conda-forge's PyTorch is a download of 180 MB. PyPI's brings CUDA, and takes 6 GB.
make_python() {
  if command -v micromamba >/dev/null; then
    say "Installing Python and PyTorch $torch_version for the CPU into _venv, with micromamba"
    micromamba create -q -y -p "$venv" -c conda-forge python=3.11 pip \
      "pytorch-cpu=$torch_version" "torchvision=$vision_version=cpu*" 'libblas=*=*openblas' >&2 && return
    rm -rf "$venv"
  fi
  python3 -m venv "$venv"
}

has_module() {
  "$venv/bin/python" -c "import importlib.util as u; exit(not u.find_spec('$1'))"
}

install_torch() {
  local requirements=$root/build-aux/requirements-torch.txt

  [ "${HEADROOM_TORCH:-yes}" != no ] || return 0
  has_module torch || say "Installing PyTorch into _venv with pip, about 6 GB. HEADROOM_TORCH=no does without it."
  cmp -s "$requirements" "$venv/requirements-torch.txt" && return
  if "$venv/bin/python" -m pip install -q --no-compile --root-user-action=ignore \
    "torch==$torch_version" "torchvision==$vision_version" -r "$requirements" >&2; then
    cp "$requirements" "$venv/"
  else
    say "PyTorch or its model libraries could not be installed, so the tests that need them are skipped."
  fi
}

# Makes _venv, unless HEADROOM_PYTHON names a Python that has the packages already.
install_python() {
  local requirements=$root/build-aux/requirements.txt

  [ -z "${HEADROOM_PYTHON:-}" ] || return 0
  # PyPI's torchvision does not load beside conda-forge's PyTorch, so the two change together.
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1 ||
    [ "$(cat "$venv/torch-versions" 2>/dev/null)" != "$torch_version $vision_version" ]; then
    rm -rf "$venv"
    make_python
    echo "$torch_version $vision_version" >"$venv/torch-versions"
  fi
  if ! cmp -s "$requirements" "$venv/requirements.txt"; then
    say "Installing into _venv with pip: $(grep -v '^#' "$requirements" | xargs)"
    "$venv/bin/python" -m pip install -q --root-user-action=ignore -r "$requirements" >&2
    cp "$requirements" "$venv/requirements.txt"
  fi
  # Without its dependency, which only sends telemetry.
  has_module openvino ||
    "$venv/bin/python" -m pip install -q --root-user-action=ignore --no-deps "openvino==$openvino_version" >&2
  install_torch
}

# install_for_tests NAME ARGUMENT...: puts conda-forge's packages in _venv/NAME.
install_for_tests() {
  local folder=$venv/$1

  [ ! -d "$folder" ] && command -v micromamba >/dev/null || return 0
  say "Installing ${*: -1} into _venv, with micromamba"
  micromamba create -q -y -p "$folder" -c conda-forge "${@:2}" >&2 ||
    { rm -rf "$folder" && say "It could not be installed, so the tests that need it are skipped."; }
}

# ONNX Runtime's Python package lacks its C header, and Debian's Open MPI is version 4.
install_peers() {
  [ -n "${HEADROOM_ONNXRUNTIME_HEADER:-}" ] ||
    install_for_tests onnxruntime --no-deps 'onnxruntime-cpp=1.24.2=*cpu'
  install_for_tests openmpi 'openmpi=5'
}

# configure FOLDER OPTION...: sets up a build folder, or changes its options if they differ.
configure() {
  local folder=$1
  shift

  if [ ! -f "$folder/build.ninja" ]; then
    meson setup "$folder" "$root" "$@" >&2
  elif ! python3 "$root/build-aux/has_options.py" "$folder" "$@"; then
    meson setup --reconfigure "$folder" "$root" "$@" >&2
  fi
}

# Meson does not look again for what it once missed, and Open MPI may have been installed since.
mpi_option() {
  if pkg-config --exists ompi-c; then echo -Dmpi=enabled; else echo -Dmpi=auto; fi
}

# build_product FOLDER: builds everything but the tests.
build_product() {
  local targets

  ninja -C "$1" build.ninja >/dev/null
  mapfile -t targets < <(ninja -C "$1" -t query all | awk '/^    / && $1 !~ /^(tests\/|meson-)/ { print $1 }')
  ninja -C "$1" "${targets[@]}" >&2
}
