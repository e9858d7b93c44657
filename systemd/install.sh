#!/bin/bash
# Install or upgrade the vibmon service from this checkout: sudo systemd/install.sh
#
# Each release is built in a folder of its own while the old one runs. If the new one does not stay up,
# the old one is put back.
set -euo pipefail
umask 022

SOURCE=$(realpath "$(dirname "$0")/..")
RELEASES=/opt/vibmon/releases
CURRENT=/opt/vibmon/current
SETTINGS=/etc/vibmon
DATA=/var/lib/vibmon
CACHE=/var/cache/vibmon
BACKUPS=/var/backups/vibmon
WEB_UNIT=/etc/systemd/system/vibmon-web.service
BACKUPS_KEPT=3
PROVE_S=15 # how long a release must stay up

say() { echo "vibmon: $*" >&2; }
die() { say "$*" && exit 1; }
as_service() { runuser -u vibmon -- env NUMBA_CACHE_DIR="$CACHE" "$@"; }

check_host() {
    [[ $EUID == 0 ]] || die "Run it with sudo."
    [[ -d /run/systemd/system ]] || die "systemd is not running here. Without it, use \`vibmon run\`."
    [[ $(getconf LONG_BIT) == 64 ]] || die "This system is 32-bit. Numba needs the 64-bit Raspberry Pi OS."
    if ! command -v setfacl >/dev/null || ! /usr/bin/python3 -c 'import ensurepip' 2>/dev/null; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends acl python3-venv
    fi
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "Python 3.11 or later is needed, as in Raspberry Pi OS 12 (Bookworm)."
}

# grant USER RIGHTS FOLDER, also for what anyone creates there later. Unlike a group, it needs no new login.
grant() { setfacl --recursive --physical --modify "user:$1:$2,default:user:$1:$2" "$3"; }

make_folders() {
    id vibmon &>/dev/null || useradd --system --user-group --home-dir "$DATA" --shell /usr/sbin/nologin vibmon
    install -d -m 0750 "$SETTINGS"
    install -d -m 0750 -o vibmon -g vibmon "$DATA" "$BACKUPS" "$CACHE"
    grant vibmon rX "$SETTINGS"
    grant vibmon rwX "$DATA"
    if [[ ${SUDO_USER:-root} != root ]]; then
        grant "$SUDO_USER" rwX "$SETTINGS"
        grant "$SUDO_USER" rwX "$DATA"
        grant "$SUDO_USER" rX "$BACKUPS"
    fi
}

build() {
    say "Building $release."
    mkdir "$release/tmp" # pip unpacks over 200 MiB, and on a small board /tmp is a smaller part of the memory
    TMPDIR=$release/tmp /usr/bin/python3 -m venv "$release"
    TMPDIR=$release/tmp "$release/bin/pip" install --quiet --no-cache-dir "$SOURCE"
    rm -r "$release/tmp"
    install -m 0644 "$SOURCE"/systemd/*.service "$SOURCE/systemd/77-vibmon.rules" "$release"
    say "Compiling the Numba kernels."
    as_service "$release/bin/python" -m vibmon.daemon.warmup
}

back_up() {
    [[ -e $DATA/vibmon.db ]] || return 0
    backup=$BACKUPS/${release##*/}.zip
    as_service "${previous:-$release}/bin/vibmon" backup "$backup" --data-dir "$DATA"
    chmod g+r "$backup" # the group's bits are the most that the folder's ACL can grant
}

switch_to() {
    if [[ -e $WEB_UNIT && ! -e $1/vibmon-web.service ]]; then # back to a release that had no page
        systemctl disable --quiet vibmon-web
        rm "$WEB_UNIT"
    fi
    install -D -m 0644 -t /etc/systemd/system "$1"/*.service
    install -D -m 0644 -t /etc/udev/rules.d "$1/77-vibmon.rules"
    sync # a power cut must not leave the link pointing at files that never reached the card
    ln -sfn "$1" "$CURRENT.new"
    mv -T "$CURRENT.new" "$CURRENT"
    ln -sfn "$CURRENT/bin/vibmon" /usr/local/bin/vibmon
    systemctl daemon-reload
}

stays_up() {
    local pid
    systemctl restart vibmon || return
    pid=$(systemctl show --value --property MainPID vibmon)
    sleep "$PROVE_S"
    [[ $pid != 0 && $pid == "$(systemctl show --value --property MainPID vibmon)" ]]
}

stop_both() {
    systemctl stop vibmon
    [[ ! -e $WEB_UNIT ]] || systemctl stop vibmon-web
}

roll_back() {
    journalctl --unit vibmon --lines 10 --no-pager >&2 || true
    stop_both
    switch_to "$previous"
    if [[ $running && $backup ]] && ! stays_up; then
        say "The old release does not start on the data as the new one left it. Restoring $backup."
        stop_both
        "$previous/bin/vibmon" restore "$backup" --data-dir "$DATA" --replace
        systemctl start vibmon
    fi
    [[ ! $serving ]] || systemctl start vibmon-web
}

undo() {
    if [[ $(readlink "$CURRENT") == "$release" ]]; then
        [[ $previous ]] || die "The installation failed, with no release to go back to. See: journalctl -u vibmon"
        roll_back
    fi
    rm -rf "$release"
    die "The installation failed${previous:+, and the release that was there before is still in use}."
}

# The previous release stays, as a daemon or a command that is still running may import from it.
tidy() {
    find "$RELEASES" -mindepth 1 -maxdepth 1 ! -path "$release" ! -path "${previous:-$release}" -exec rm -rf {} +
    find "$BACKUPS" -name '*.zip' ! -path "$backup" -printf '%T@ %p\n' | sort -rn | tail -n +"$BACKUPS_KEPT" |
        cut -d ' ' -f 2- | xargs -r -d '\n' rm
}

check_host
cd / # the service's user may not enter the folder that this was started in
mkdir -p "$RELEASES"
exec 9<"$RELEASES"
flock --nonblock 9 || die "Another installation is under way."

previous=$(readlink "$CURRENT" || true)
"$CURRENT/bin/python" -c 'import vibmon' 2>/dev/null || previous='' # also when a system upgrade has replaced its Python
release=$(mktemp -d "$RELEASES/$(date -u +%Y%m%dT%H%M%S)-XXX")
chmod 0755 "$release"
backup='' running='' serving=''
trap undo EXIT

make_folders
build
back_up
if [[ $(systemctl is-active vibmon) =~ ^(active|activating|reloading)$ ]]; then running=yes; fi
if systemctl is-active --quiet vibmon-web; then serving=yes; fi
first_page=$([[ -e $WEB_UNIT ]] || echo yes)
switch_to "$release"
[[ ! $first_page ]] || systemctl enable --quiet vibmon-web # only once, so that a page that was disabled stays so
[[ ! $serving ]] || systemctl restart vibmon-web
if [[ $running ]]; then
    say "Restarting the service."
    stays_up
fi
[[ $previous ]] || systemctl enable --quiet vibmon

trap - EXIT
tidy
if [[ $running ]]; then
    say "Upgraded, and running."
elif [[ -e $SETTINGS/vibmon.toml ]]; then
    say "Installed. Start it with: sudo systemctl start vibmon"
else
    say "Installed. Plug the sensor in and run: vibmon init"
fi
