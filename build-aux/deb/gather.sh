#!/usr/bin/env bash
# Makes a folder beside a .deb, with every package that it needs or recommends, and prints its path.
#
#   gather.sh DEB
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
deb=$(readlink -f "$1")
# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$ID-${VERSION_ID:-$VERSION_CODENAME}")
folder=${deb%.deb}_$release
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$work/packages/partial"
touch "$work/status"
dpkg-deb --field "$deb" Recommends | tr , '\n' | awk '{ print $1 }' >"$work/recommended"
# With an empty status apt takes nothing to be installed, so it fetches all.
xargs -a "$work/recommended" apt-get install -qq --download-only --no-install-recommends \
  -o Dir::State::status="$work/status" -o Dir::State::extended_states="$work/states" \
  -o Dir::Cache="$work" -o Dir::Cache::archives="$work/packages" \
  -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$deb" >&2

rm -rf "$folder"
mkdir -p "$folder/packages"
for package in "$deb" "$work"/packages/*.deb; do
  # A version's epoch is written with a %, which apt would decode.
  cp "$package" "$folder/packages/$(basename "$package" | tr % _)"
done
(cd "$folder/packages" && dpkg-scanpackages . >Packages 2>/dev/null)
echo "$release $(dpkg --print-architecture)" >"$folder/packages/system"
cp "$here/install.sh" "$folder/"
printf '%s\n' "$folder"
