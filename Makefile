PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# Debian packages that the tests need, each named after the colon by a program that it brings.
TEST_PACKAGES := mosquitto:mosquitto mosquitto-clients:mosquitto_sub openssl:openssl \
	faketime:faketime systemd:systemd-analyze shellcheck:shellcheck git:git chromium:chromium acl:setfacl

# Debian keeps the Mosquitto broker in /usr/sbin, which is not on a user's path.
export PATH := $(PATH):/usr/sbin

# $(call install,PACKAGE:PROGRAM...) installs the packages whose programs are missing, with sudo unless run as root.
missing = $(strip $(foreach pair,$1,$(if $(shell PATH='$(PATH)' command -v $(lastword $(subst :, ,$(pair)))),,$(firstword $(subst :, ,$(pair))))))
APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get
apt-install = $(APT) update && $(APT) install --yes --no-install-recommends $1
install = $(if $(call missing,$1),$(call apt-install,$(call missing,$1)))

.PHONY: micropython demo test suite test-python3.13 test-aarch64 test-installer lint bench test-packages

demo: $(VENV)/with-demo
	$(BIN)/vibmon demo

test: lint suite

# `make suite TESTS=tests/cli` runs some of them.
suite: test-packages micropython
	$(BIN)/pytest -n 2 $(TESTS)

# Raspberry Pi OS 13 has this Python. Where the host does not, it comes from conda-forge.
test-python3.13:
	python=python3.13; $$python --version 2>/dev/null || python=$(CURDIR)/build/python3.13/bin/python; \
	command -v $$python || micromamba create --yes --quiet --prefix $(CURDIR)/build/python3.13 --channel conda-forge python=3.13; \
	$(MAKE) suite PYTHON=$$python VENV=build/venv3.13

test-aarch64: $(VENV)/with-demo
	$(call install,qemu-user-static:qemu-aarch64-static)
	tests/service/aarch64.sh $(BIN)

# As root: it boots a throwaway container.
test-installer:
	$(call install,debootstrap:debootstrap systemd-container:systemd-nspawn procps:pgrep)
	tests/service/container.sh

lint: $(VENV)/with-demo,dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ROWS="score live"` runs some rows; `make bench ROWS=--help` lists them.
bench: test-packages $(VENV)/with-bench
	$(BIN)/python benchmarks/speed.py $(ROWS)

model: $(VENV)/with-demo
	mkdir -p build && rm -f build/healthy.npy
	$(BIN)/vibmon simulate --seconds 900 --seed 1 --out build/healthy.npy
	$(BIN)/vibmon train build/healthy.npy --rate 3200 --out models/simulated-motor.npz

test-packages:
	$(call install,$(TEST_PACKAGES))
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(call apt-install,python3-venv); }

# For the tests of the Pico program, which skip without it. Debian 13 packages it and Debian 12 does not.
micropython: $(VENV)/with-demo,dev
	@command -v micropython || test -x $(VENV)/micropython/bin/micropython \
		|| { apt-cache policy micropython | grep -q "Candidate: [0-9]" && $(call apt-install,micropython); } \
		|| micromamba create --yes --quiet --prefix $(abspath $(VENV))/micropython --channel conda-forge micropython \
		|| echo "No MicroPython could be installed, so the tests of config/pico/ will skip."

# The stem is a list of extras. The pretrained model is copied at install time, even in an editable install.
$(VENV)/with-%: pyproject.toml $(wildcard models/*.npz)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
