#!/bin/sh
# Installs Headroom, and what it lacks, from the packages beside this script. It needs no network,
# removes nothing, and leaves apt's sources as they are.
#
#   sudo sh install.sh
set -eu

packages=$(dirname "$(readlink -f "$0")")/packages
# shellcheck source=/dev/null
system=$(. /etc/os-release && echo "$ID-${VERSION_ID:-$VERSION_CODENAME} $(dpkg --print-architecture)")

if [ "$system" != "$(cat "$packages/system")" ]; then
  echo "These packages are for $(cat "$packages/system"), and this is $system." >&2
  echo "Make them again on such a system, with build-aux/package --offline." >&2
  exit 1
fi
if [ "$(id -u)" -ne 0 ]; then
  echo "This needs root. Run: sudo sh $0" >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/none"
# Through a link, since the path of a memory stick may have spaces.
ln -s "$packages" "$work/packages"
echo "deb [trusted=yes] file:$work/packages ./" >"$work/sources.list"

local_apt() {
  DEBIAN_FRONTEND=noninteractive apt-get -o Dir::Etc::SourceList="$work/sources.list" \
    -o Dir::Etc::SourceParts="$work/none" -o Dir::State::Lists="$work/lists" \
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Sandbox::User=root "$@"
}
local_apt update -qq
local_apt install -y --no-remove --install-recommends --reinstall headroom
echo "Headroom is installed. Open it from the applications menu, or run: headroom"
