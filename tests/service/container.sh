#!/bin/bash
# Boot a throwaway Debian 12 with its own systemd, and run installer.sh in it. Needs root and the package mirrors.
# The bare system is kept in build/ for the next run.
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/../..")
root=$(mktemp -d)
trap 'if [[ ${container:-} ]]; then kill "$container"; wait; fi; rm -rf --one-file-system "$root"' EXIT
chmod 0755 "$root"

base=$checkout/build/bookworm.tar
if [[ -e $base ]]; then
    tar -C "$root" -xf "$base"
else
    packages=systemd,dbus,udev,sudo,procps,python3,ca-certificates
    debootstrap --variant=minbase --include="$packages" bookworm "$root" >/dev/null
    mkdir -p "$checkout/build"
    tar -C "$root" -cf "$base.part" . && mv "$base.part" "$base"
fi
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
mkdir "$root/checkout"
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null -T - -c | tar -C "$root/checkout" -x
mkdir "$root/first-release"
git -C "$checkout" archive ca97369 | tar -C "$root/first-release" -x

systemd-nspawn --quiet --directory "$root" --boot --register=no --keep-unit --console=passive \
    --resolv-conf=copy-host --link-journal=no &>"$root/console" &
container=$!
until init=$(pgrep --parent "$container" --exact systemd) && [[ -e /proc/$init/root/run/dbus/system_bus_socket ]]; do
    kill -0 "$container" || { cat "$root/console" && exit 1; }
    sleep 1
done
nsenter --all --target "$init" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin /checkout/tests/service/installer.sh
