#!/usr/bin/env bash
# Builds the image `openhail` into the folder STORE, with no Docker engine and no registry.
# Debian's own Python, made by debootstrap, stands in for the base image. Run it as root.
set -euo pipefail
cd "$(dirname "$0")/.."
store=${1:?usage: build-with-buildah.sh STORE}
buildah=(buildah --root "$store" --storage-driver vfs)

base=$("${buildah[@]}" from scratch)
root=$("${buildah[@]}" mount "$base")
debootstrap --variant=minbase --include=python3-venv bookworm "$root" > /dev/null
rm "$root"/var/cache/apt/archives/*.deb
# So that pip trusts what this machine trusts.
certificates=/etc/ssl/certs/ca-certificates.crt
cp "$certificates" "$root$certificates"
"${buildah[@]}" config --env PATH=/usr/sbin:/usr/bin --env "PIP_CERT=$certificates" "$base"
"${buildah[@]}" commit --quiet --rm "$base" "$(awk '$1 == "FROM" { print $2; exit }' docker/Dockerfile)"

"${buildah[@]}" build --isolation chroot --pull-never --format docker \
    --file docker/Dockerfile --tag openhail .
