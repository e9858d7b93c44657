"""What holds for every parser."""

import os
import subprocess
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.config import SensorConfig
from vibmon.sensors.wires import ENCODERS, make_parser

SAMPLES = np.random.default_rng(0).normal(0, 0.5, (320, 3)).astype(np.float32)
every_wire = pytest.mark.parametrize("wire", ENCODERS)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.binary(max_size=40)), max_size=6)


def parser_for(wire):
    return make_parser(SensorConfig(port="port", wire=wire, counts_per_g=None if wire == "text" else 2048))


def encoded(wire, samples=SAMPLES):
    return b"".join(ENCODERS[wire](np.split(samples, 20)))


def damaged(data, changes):
    for share, removed, inserted in changes:
        at = int(share * len(data))
        data = data[:at] + inserted + data[at + removed :]
    return data


def parsed(wire, pieces):
    parser = parser_for(wire)
    return np.concatenate([np.empty((0, 3)), *filter(len, map(parser.feed, pieces))]), parser.garbled, parser.lost


@every_wire
def test_what_the_simulator_sends_is_read_back_even_a_byte_at_a_time(wire):
    samples, garbled, lost = parsed(wire, [bytes([byte]) for byte in encoded(wire)])
    np.testing.assert_allclose(samples, SAMPLES, atol=0.51 / 2048)
    assert (garbled, lost) == (0, 0)


@every_wire
def test_a_nan_is_never_sent_as_a_value(wire):
    holed = SAMPLES.copy()
    holed[100] = np.nan
    samples, *_ = parsed(wire, [encoded(wire, holed)])
    assert samples.shape == holed.shape
    assert np.isnan(samples[100]).all()


@every_wire
@given(changes=edits, cuts=st.lists(st.floats(0, 1), max_size=30))
def test_any_split_gives_the_same_samples(wire, changes, cuts):
    data = damaged(encoded(wire), changes)
    edges = [0, *sorted(int(cut * len(data)) for cut in cuts), len(data)]
    np.testing.assert_equal(parsed(wire, [data[start:end] for start, end in pairwise(edges)]), parsed(wire, [data]))


@every_wire
@given(changes=edits, noise=st.binary(max_size=300))
def test_it_finds_its_way_back_after_damage(wire, changes, noise):
    data = encoded(wire, np.tile(SAMPLES, (4, 1)))
    samples, *_ = parsed(wire, [noise, damaged(data[: len(data) // 3], changes), data[len(data) // 3 :]])
    np.testing.assert_allclose(samples[-len(SAMPLES) :], SAMPLES, atol=0.51 / 2048)
    assert (np.isnan(samples).any(axis=1) == np.isnan(samples).all(axis=1)).all()


@every_wire
@pytest.mark.parametrize("flood", [b"7", b"\n", b"x\n", b"\xa5\x5a", b"\x55", b"y" * 5000 + b"\n"])
def test_a_flood_leaves_little_behind(wire, flood):
    parser = parser_for(wire)
    parser.feed(encoded(wire))
    data = flood * (20_000 // len(flood))
    tracemalloc.start()
    for _ in range(100 if wire == "text" and len(flood) != 2 else 3):
        assert len(parser.feed(data)) == 0
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < (400_000 if wire == "text" else 20_000)


def test_the_text_kernels_stay_in_bounds():
    """With the compiler off, numpy checks every index."""
    program = """
import random
from vibmon.sensors.wires.text import TextParser
random.seed(0)
pieces = [b"1", b"-", b".", b"e", b"e+", b"na", b"nan", b"ov", b",", b"x", b"\\xff", b"\\n", b"1," * 40, b"9" * 30]
for line in (b"0\\n", b"1,2,3\\n"):
    for _ in range(12):
        parser = TextParser(1.0)
        assert len(parser.feed(line * 33)) == 33
        for _ in range(8):
            parser.feed(b"".join(random.choices(pieces, k=random.randrange(8))))
"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
