# Shared by `install` and `test`. Nothing here needs root, and nothing is written outside the clone and $cache.
set -euo pipefail

clone=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [ "$(id -u)" = 0 ]; then
  cache=/var/cache/signoff-setup  # PostgreSQL refuses to run as root, and no other user may enter root's home
else
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/signoff-setup
fi

has() { command -v "$1" >/dev/null; }

# unpack_debs FOLDER PACKAGE...: the packages, and whatever they need that the system lacks.
unpack_debs() {
  local folder=$1 apt=$cache/apt
  shift
  has apt-get || { echo "Install $* with your system's package manager, then run this again." >&2; return 1; }
  local options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o Debug::NoLocking=1)
  rm -rf "$apt/archives"
  mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$folder"
  apt-get "${options[@]}" update 2> >(grep -v "^rm: " >&2)  # a container's clean-up hook may not touch the system's cache
  apt-get "${options[@]}" install --reinstall --download-only --no-install-recommends "$@" >/dev/null
  for deb in "$apt"/archives/*.deb; do dpkg-deb --extract "$deb" "$folder"; done
  find "$folder" -type l -lname '/*' -printf '%l\0%p\0' | while read -rd '' target && read -rd '' link; do
    [ ! -e "$folder$target" ] || ln -sfn "$folder$target" "$link"
  done
}

# Debian and Ubuntu ship Python without pip, so pip may have to come from their packages first.
get_uv() {
  PATH=$PATH:$cache/uv/bin
  has uv && return
  local pip=(python3 -m pip)
  if ! "${pip[@]}" --version &>/dev/null; then
    unpack_debs "$cache/pip" python3-pip-whl
    pip=(python3 "$cache"/pip/usr/share/python-wheels/pip-*.whl)
    pip[1]+=/pip
  fi
  PIP_ROOT_USER_ACTION=ignore "${pip[@]}" install --quiet --disable-pip-version-check --upgrade --target "$cache/uv" uv
}

# make_environment EXTRA: signoff in the clone's .venv. uv fetches a Python if need be: ONNX Runtime has no build for 3.15.
make_environment() {
  get_uv
  export UV_SYSTEM_CERTS=1
  [ -x "$clone/.venv/bin/python" ] || uv venv --quiet --python ">=3.11,<3.15" "$clone/.venv"
  uv pip install --quiet --compile-bytecode --python "$clone/.venv" --editable "${clone}[$1]"
}
