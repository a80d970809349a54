#!/usr/bin/env bash
# Packs a finished build as a .deb, and prints its path. It needs no root.
#
#   pack.sh BUILD FOLDER
#
# The build's prefix does not matter, since Headroom finds its files from where it runs. Debian's
# triggers compile the schema and register the types, so the package has no scripts.
# For another processor, DEB_HOST_ARCH names it, and HEADROOM_SYSTEM is the root of its libraries.
set -euo pipefail
umask 022

here=$(dirname "$(readlink -f "$0")")
build=$(readlink -f "$1")
mkdir -p "$2"
folder=$(readlink -f "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

meson install -C "$build" --no-rebuild --strip --quiet --destdir "$work/stage" >&2
program=$(find stage -path '*/bin/headroom-cli')
tree=debian/headroom
mkdir -p "$tree/DEBIAN"
mv "${program%/bin/*}" "$tree/usr"

share=$tree/usr/share
mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
mv "$share/doc/headroom/LICENSE" "$share/doc/headroom/copyright"
gzip -9n "$share"/man/man1/*.1
find "$tree" -name '*.so' -exec chmod 644 {} +

# The packages of the libraries that these files link.
touch debian/control
system=${HEADROOM_SYSTEM:-}
elsewhere=(${system:+"--admindir=$system/var/lib/dpkg" "-S$system"})
linked() {
  dpkg-shlibdeps "${elsewhere[@]}" --warnings=0 -O "$@" | sed 's/^shlibs:Depends=//'
}
depends=$(linked "$tree"/usr/bin/*)
module=$(find "$tree" -name libheadroom-mpi.so)
mpi=$([ -z "$module" ] || linked "$module" | grep -o 'libopenmpi[^,]*')

version=$("$tree/usr/bin/headroom-cli" --version | cut -d' ' -f2)
architecture=$(dpkg-architecture -qDEB_HOST_ARCH 2>/dev/null)
control=$(<"$here/control.in")
control=${control/@VERSION@/"$version"}
control=${control/@ARCHITECTURE@/"$architecture"}
control=${control/@MAINTAINER@/"${DEBFULLNAME:-Headroom} <${DEBEMAIL:-nobody@headroom.invalid}>"}
control=${control/@SIZE@/"$(du -sk --apparent-size "$tree/usr" | cut -f1)"}
control=${control/@DEPENDS@/"$depends"}
printf '%s\n' "${control/@MPI@, /"${mpi:+$mpi, }"}" >"$tree/DEBIAN/control"
(cd "$tree" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

name=headroom_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$tree" "$name" >/dev/null
mv "$name" "$folder/"
printf '%s\n' "$folder/$name"
