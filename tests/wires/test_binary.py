"""The bytes here are built from the formats' descriptions, not by the simulator's encoders."""

import struct
import zlib

import numpy as np
import pytest

from vibmon.sensors.wires.frames import MAX_FILL, FramesParser
from vibmon.sensors.wires.witmotion import COUNTS_PER_G, WitmotionParser

COUNTS = np.random.default_rng(0).integers(-32768, 32768, (80, 3))


def frame(counter, counts):
    body = struct.pack("<HHB", counter % 65536, *counts.shape) + counts.astype("<i2").tobytes()
    return b"\xa5\x5a" + body + struct.pack("<I", zlib.crc32(body))


def frames(first=0, counts=COUNTS):
    return [frame(first + index, part) for index, part in enumerate(np.split(counts, 10))]


def wired(kind, values):
    body = struct.pack("<BB4h", 0x55, kind, *values, 2500)
    return body + bytes([sum(body) % 256])


def in_g(counts, per_g, lost=slice(0)):
    expected = (counts / per_g).astype(np.float32)
    expected[lost] = np.nan
    return expected


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_frames_of_each_width_across_the_counter_s_wrap(axes):
    parser = FramesParser(256)
    samples = parser.feed(b"boot\xa5" + b"".join(frames(65530, COUNTS[:, :axes])))
    np.testing.assert_array_equal(samples, in_g(COUNTS[:, :axes], 256))
    assert (parser.garbled, parser.lost, parser.restarts) == (0, 0, 0)


@pytest.mark.parametrize("first", [0, 65532])
def test_lost_and_damaged_frames_are_counted_and_keep_their_rows(first):
    sent = frames(first)
    sent[3] = b""
    sent[4] = sent[4][:20] + bytes([sent[4][20] ^ 1]) + sent[4][21:]
    parser = FramesParser(256)
    np.testing.assert_array_equal(parser.feed(b"".join(sent)), in_g(COUNTS, 256, slice(24, 40)))
    assert (parser.garbled, parser.lost) == (1, 16)


def test_a_false_header_hides_no_frame():
    false = b"\xa5\x5a" + struct.pack("<HHB", 9, 40, 3)
    sent = frames()
    samples = FramesParser(1).feed(b"".join([*sent[:2], false, *sent[2:]]))
    np.testing.assert_array_equal(samples, COUNTS)


@pytest.mark.parametrize("shape", [(0, 3), (513, 1), (4, 4)])
def test_frames_outside_the_format_are_not_read(shape):
    assert len(FramesParser(1).feed(frame(0, np.ones(shape)))) == 0


@pytest.mark.parametrize("before", [100, 40_000])
def test_a_counter_that_begins_again_is_a_restart_and_no_loss(before):
    parser = FramesParser(1)
    assert len(parser.feed(b"".join(frames(before) + frames(0)))) == 160
    assert (parser.restarts, parser.lost) == (1, 0)


def test_a_wild_counter_fills_a_bounded_number_of_rows():
    parser = FramesParser(1)
    assert len(parser.feed(b"".join(frame(10_000 * n, np.ones((512, 1))) for n in range(6)))) == MAX_FILL + 6 * 512
    assert parser.lost == 5 * 9999 * 512


def test_witmotion_among_other_frames_and_noise():
    sent = [wired(0x50, (1, 2, 3)) + wired(0x51, row) + wired(0x52, (0x5155, 5, 6)) for row in COUNTS]
    sent[10] = sent[10][:14] + bytes([sent[10][14] ^ 4]) + sent[10][15:]
    sent[20] += b"\x55\x00noise\x55"
    parser = WitmotionParser(COUNTS_PER_G)
    np.testing.assert_array_equal(parser.feed(b"".join(sent)), in_g(COUNTS * 16, 32768, 10))
    assert parser.garbled == 1


def test_witmotion_bluetooth_frames():
    sent = [struct.pack("<BB9h", 0x55, 0x61, *row, *range(6)) for row in COUNTS]
    sent[5] += struct.pack("<BB9h", 0x55, 0x71, *range(9))
    sent[30] = sent[30][:8]  # with the next frame, as long as one of a WTVB01's
    parser = WitmotionParser(COUNTS_PER_G)
    samples = parser.feed(b"".join(sent))
    np.testing.assert_array_equal(samples, in_g(COUNTS * 16, 32768, 30)[:-1])  # the last waits for the next header
    assert parser.refusal is None


def test_the_wtvb01_is_refused_by_name():
    parser = WitmotionParser(COUNTS_PER_G)
    assert len(parser.feed(struct.pack("<BB13h", 0x55, 0x61, *range(13)) * 50)) == 0
    assert "WTVB01" in parser.refusal


def test_the_wtvb01_is_refused_when_its_frequencies_could_be_a_date():
    sent = [
        struct.pack("<BB13h", 0x55, 0x61, 4, 3, 9, 0, 0, 0, 2500, 90, 80, 300, 24, 25, 24 + n // 5) for n in range(50)
    ]
    parser = WitmotionParser(COUNTS_PER_G)
    assert len(parser.feed(b"".join(sent))) == 0
    assert "WTVB01" in parser.refusal


@pytest.mark.parametrize("date", [(25, 6, 28), (0, 0, 0)])
@pytest.mark.parametrize("piece", [1, 10_000])
def test_the_wt901sdcl_s_frames_end_in_a_clock(date, piece):
    sent = b"".join(
        struct.pack("<BB9h6BH", 0x55, 0x61, *row, *range(6), *date, 8, 53, *divmod((59_980 + 5 * n) % 60_000, 1000))
        for n, row in enumerate(COUNTS)
    )
    parser = WitmotionParser(COUNTS_PER_G)
    parts = [parser.feed(sent[at : at + piece]) for at in range(0, len(sent), piece)]
    np.testing.assert_array_equal(np.concatenate([*filter(len, parts)]), in_g(COUNTS * 16, 32768)[:-1])
    assert parser.refusal is None


def test_a_stated_scale_is_kept_and_is_no_frame():
    sent = frames()
    parser = FramesParser(1)
    np.testing.assert_array_equal(parser.feed(b"".join([*sent[:2], frame(256, np.ones((0, 0))), *sent[2:]])), COUNTS)
    assert (parser.stated.counts_per_g, parser.garbled, parser.lost, parser.restarts) == (256, 0, 0, 0)


def test_a_zero_is_taken_off_or_refused():
    np.testing.assert_array_equal(FramesParser(2, (1, 2, 3)).feed(b"".join(frames())), (COUNTS - (1, 2, 3)) / 2)
    parser = FramesParser(2, (1, 2))
    assert len(parser.feed(b"".join(frames()))) == 0
    assert "2 values, for 3 axes" in parser.refusal
