#!/bin/bash
# On aarch64 wheels and Debian's arm64 Python under qemu-user-static, compare scores with this host's and run the demo.
# It needs no root, and keeps what it fetches in build/aarch64.
set -euo pipefail

cd "$(dirname "$0")/../.."
native=$(realpath "$1") # the bin folder of this host's virtual environment
work=$PWD/build/aarch64
root=$work/root

if [[ ! -e $work/fetched ]]; then
    mkdir -p "$work"/apt/{lists,archives}/partial
    touch "$work/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true)
    apt+=(-o "Dir::State=$work/apt" -o "Dir::State::status=$work/apt/status" -o "Dir::Cache=$work/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6 libgomp1
    for package in "$work"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
    touch "$work/fetched"
fi

# With argument 0 set to this script, Python's children are emulated too, and binfmt_misc is not needed.
cat >"$work/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME='$root/usr' PYTHONPATH='$work/site' LD_LIBRARY_PATH='$root/usr/lib/aarch64-linux-gnu'
exec qemu-aarch64-static -cpu cortex-a72 -L '$root' -0 '$work/python' '$root/usr/bin/python3' "\$@"
SCRIPT
chmod +x "$work/python"

read -r version glibc < <("$work/python" -c 'import platform as p; print(p.python_version(), p.libc_ver()[1][2:])')
platforms=(--platform manylinux2014_aarch64)
for minor in $(seq 17 "$glibc"); do platforms+=(--platform "manylinux_2_${minor}_aarch64"); done
rm -rf "$work/site" "$work/wheel"
"$native/pip" wheel --quiet --no-deps --wheel-dir "$work/wheel" .
"$native/pip" install --quiet --target "$work/site" --only-binary :all: --python-version "$version" "${platforms[@]}" \
    "$(echo "$work"/wheel/*.whl)[demo]"

export TMPDIR=$work/wheel
"$native/vibmon" simulate --out "$TMPDIR/wear.npy" --seconds 90 --fault outer_race --fault-after 20 --grow-for 200
score=(score "$TMPDIR/wear.npy" --model "$work/site/vibmon_models/simulated-motor.npz" --format jsonl)
"$native/vibmon" "${score[@]}" >"$TMPDIR/here.jsonl"

"$work/python" -c 'import platform; assert platform.machine() == "aarch64"'
"$work/python" -m vibmon "${score[@]}" >"$TMPDIR/arm.jsonl"
"$native/python" - "$TMPDIR/here.jsonl" "$TMPDIR/arm.jsonl" <<'PYTHON'
import json
import sys

from numpy.testing import assert_allclose

here, arm = ([json.loads(line) for line in open(name)] for name in sys.argv[1:])
states = [reading["state"] for reading in arm]
assert states == [reading["state"] for reading in here] and {"ok", "alarm"} <= set(states), states
for name in ("health", "severity", "rms_g", "kurtosis", "velocity_mm_s"):
    assert_allclose(*([reading[name] or 0 for reading in run] for run in (arm, here)), rtol=0.01, atol=0.005, err_msg=name)
print(f"{len(arm)} readings on aarch64 agree with this host's.")
PYTHON

"$work/python" -m vibmon demo --seconds 90 | tee "$work/demo.log"
grep -q ' ok ' "$work/demo.log"
grep -q ' alarm ' "$work/demo.log"
