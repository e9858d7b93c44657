#!/bin/bash
# A service's life, from a new user's five commands to failed upgrades. Only for the container of container.sh.
set -euo pipefail
[[ $(systemd-detect-virt --container) == systemd-nspawn ]] || { echo "Run it with: make test-installer" && exit 1; }
trap '[[ $? == 0 ]] || journalctl --unit "vibmon*" --lines 60 --no-pager' EXIT
trap 'echo "Line $LINENO failed: $BASH_COMMAND"' ERR

step() { echo "== $*"; }
as_pi() { runuser --login pi --command "$*"; }
install_vibmon() { as_pi sudo vibmon/systemd/install.sh; }
unit() { systemctl show --value --property "$1" vibmon; }
fails() { ! "$@"; }
eventually() {
    for _ in $(seq 120); do "$@" && return; sleep 1; done
    return 1
}
hear() { mosquitto_sub -h 127.0.0.1 -p "$port" -u vibmon -P secret -C 1 -W 5 -t "$1"; }
has_levels() { hear 'vibmon/+/+/reading' | grep -qE '"rms_g": ?0'; }
readings_flow() { eventually has_levels; }
unit_is() { [[ $(unit "$1") == "$2" ]]; }
free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
page() { curl --silent --fail --cookie /root/cookies --cookie-jar /root/cookies "${@:2}" "http://127.0.0.1:$page_port/api/$1"; }
token() { page session | python3 -c 'import json, sys; print(json.load(sys.stdin)["csrf_token"])'; }
post() { page "$1" --header "X-CSRF-Token: $(token)" --json "$2" --output /dev/null; }
page_lists() { eventually page session --output /dev/null && post login '{"password": "open sesame"}' && page machines | grep "\"$1\"" >/dev/null; }
reads_ok() { as_pi vibmon history --since 12s --format jsonl | grep '"state": "ok"' >/dev/null; }
first_reading() { as_pi vibmon history --format jsonl | sed -n 1p; }
fresh_checkout() { rm -rf /home/pi/vibmon && cp -r "${1:-/checkout}" /home/pi/vibmon && chown -R pi: /home/pi/vibmon; }
still_in_use() { [[ $(readlink /opt/vibmon/current) == "$release" && $(first_reading) == "$first" ]] && readings_flow && page_lists machine; }

step "A host like a new Raspberry Pi, a broker that wants a password, and a stand-in for a phone"
echo "127.0.0.1 localhost $HOSTNAME" >>/etc/hosts
useradd --create-home --groups dialout --shell /bin/bash pi && chmod 0700 /home/pi
echo 'pi ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/pi
systemctl mask --quiet mosquitto
apt-get install --yes --no-install-recommends curl mosquitto mosquitto-clients &>/dev/null
mount -t tmpfs -o size=64M tmpfs /tmp # a third of what pip unpacks
port=$(free_port) page_port=$(free_port) phone_port=$(free_port) wifi_port=$(free_port)
mosquitto_passwd -c -b /etc/mosquitto/passwords vibmon secret
printf 'listener %s 127.0.0.1\npassword_file /etc/mosquitto/passwords\n' "$port" >/etc/mosquitto/test.conf
systemd-run --quiet /usr/sbin/mosquitto -c /etc/mosquitto/test.conf
systemd-run --quiet python3 -c '
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
class Phone(BaseHTTPRequestHandler):
    def do_POST(self):
        with open("/root/phone", "ab") as heard:
            heard.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
        self.send_response(200)
        self.end_headers()
HTTPServer(("127.0.0.1", int(sys.argv[1])), Phone).serve_forever()' "$phone_port"

step "Install, init, restart, status"
fresh_checkout
install_vibmon
systemctl is-enabled --quiet vibmon
systemd-run --quiet --uid pi vibmon simulate --link /home/pi/motor
eventually test -e /home/pi/motor
sensor=$(realpath /home/pi/motor)
chgrp dialout "$sensor" && chmod 0660 "$sensor" # as udev does for a real port
printf '%s\n' secret "json://127.0.0.1:$phone_port/secret" "open sesame" |
    as_pi vibmon init --port "$sensor" --broker "127.0.0.1:$port" --username vibmon --notify --web-password
sed -i "s/^listen = .*/listen = \"127.0.0.1:$page_port\"/" /etc/vibmon/vibmon.toml # the host's network is shared
cached=$(find /var/cache/vibmon -name '*.nbc' | sort)
as_pi sudo systemctl restart vibmon
eventually hear 'homeassistant/device/+/config' >/dev/null
readings_flow
as_pi vibmon status | grep -E '^daemon +running'
page_lists machine
[[ $cached && $(find /var/cache/vibmon -name '*.nbc' | sort) == "$cached" ]]

step "The user teaches without sudo, also while the service is stopped; others see nothing"
as_pi vibmon watch
as_pi vibmon maintenance --for 1h --note running
systemctl stop vibmon
eventually page_lists offline
as_pi vibmon backup backup.zip
as_pi vibmon restore backup.zip --replace
as_pi vibmon maintenance --for 1s --note stopped
as_pi vibmon simulate --out healthy.npy --seconds 120
as_pi vibmon retrain healthy.npy --rate 3200
systemctl start vibmon
readings_flow
eventually reads_ok
post note '{"sensor": "machine", "note": "from the page"}'
as_pi vibmon status | grep "from the page"
page 'report?sensor=machine' --output /root/report.html
grep -q '<img' /root/report.html
for secret in mqtt-password notify-urls web-password; do fails runuser -u nobody -- test -r "/etc/vibmon/$secret"; done
fails runuser -u nobody -- test -r /var/lib/vibmon/vibmon.db
fails grep -q secret <(journalctl --unit 'vibmon*')

step "Reload, watchdog and a wrong configuration"
pid=$(unit MainPID)
systemctl reload vibmon
readings_flow
unit_is MainPID "$pid"
kill -STOP "$pid"
eventually unit_is NRestarts 1
readings_flow
cp /etc/vibmon/vibmon.toml /root
echo 'colour = "red"' >>/etc/vibmon/vibmon.toml
fails systemctl restart vibmon 2>/dev/null
unit_is ExecMainStatus 78
unit_is ActiveState failed
cat /root/vibmon.toml >/etc/vibmon/vibmon.toml

step "Secrets as credentials, and an alarm from a sensor on the network reaches the phone"
for secret in mqtt-password notify-urls web-password; do
    install -D -m 0600 "/etc/vibmon/$secret" "/etc/credstore/vibmon.$secret" && rm "/etc/vibmon/$secret"
    sed -i "s,/etc/vibmon/$secret,$secret," /etc/vibmon/vibmon.toml
done
systemd-run --quiet --uid pi vibmon simulate --listen "127.0.0.1:$wifi_port" --rate 1000
cat >>/etc/vibmon/vibmon.toml <<TOML
[[sensor]]
name = "far-away"
port = "socket://localhost:$wifi_port"
rate_hz = 1000
alerts = { alarm_mm_s = 0.01 }
TOML
cp /etc/vibmon/vibmon.toml /root
systemctl restart vibmon vibmon-web
readings_flow
page_lists far-away
eventually grep -i 'far-away.*mm/s' /root/phone

step "An upgrade backs up, and keeps configuration and data"
first=$(first_reading) release=$(readlink /opt/vibmon/current)
install_vibmon
[[ $(readlink /opt/vibmon/current) != "$release" && $(first_reading) == "$first" ]]
cmp /root/vibmon.toml /etc/vibmon/vibmon.toml
as_pi 'test -r /var/backups/vibmon/*.zip'
page_lists machine
readings_flow

step "A release that does not build leaves the service untouched"
release=$(readlink /opt/vibmon/current) pid=$(unit MainPID)
echo '[' >>/home/pi/vibmon/pyproject.toml
fails install_vibmon &>/dev/null
still_in_use
unit_is MainPID "$pid"

step "A release that migrates the database and then dies is rolled back, with the data"
fresh_checkout
cat >>/home/pi/vibmon/agent/vibmon/store/schema.py <<'PYTHON'
@migrations()
def from_the_future(db):
    db.execute("CREATE TABLE future (x)")
PYTHON
cat >>/home/pi/vibmon/agent/vibmon/mqtt/publisher.py <<'PYTHON'
del Publisher.tick
PYTHON
fails install_vibmon
still_in_use
[[ $(find /opt/vibmon/releases -mindepth 1 -maxdepth 1 | wc -l) == 2 ]]

step "It is removed, and the first release is installed, taught and upgraded"
systemctl disable --quiet --now vibmon vibmon-web
rm -r /opt/vibmon /var/cache/vibmon /usr/local/bin/vibmon /etc/vibmon /var/lib/vibmon /var/backups/vibmon /etc/credstore
rm /etc/systemd/system/vibmon{,-web}.service /etc/udev/rules.d/77-vibmon.rules
umount /tmp # that installer needed room there
fresh_checkout /first-release
install_vibmon
echo secret | as_pi vibmon init --port "$sensor" --broker "127.0.0.1:$port" --username vibmon
as_pi sudo systemctl restart vibmon
readings_flow
as_pi vibmon retrain healthy.npy --rate 3200
eventually reads_ok
first=$(first_reading | cut -d , -f 1)
fresh_checkout
install_vibmon
[[ $(as_pi vibmon --version) != 0.1.0 && $(first_reading | cut -d , -f 1) == "$first" ]]
eventually reads_ok
as_pi vibmon model list | grep active

echo "All passed."
