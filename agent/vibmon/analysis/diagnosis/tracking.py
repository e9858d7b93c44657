"""Order tracking without a tachometer: resampling to equal steps of shaft angle.

On a logarithmic frequency axis a change of speed slides all lines alike, so the slide of each short frame against the
others gives the speed over time, whatever the speed is and whichever lines the machine makes.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, next_fast_len, rfft

from vibmon.analysis.diagnosis.spectrum import PADDING, TINY, running_median
from vibmon.features.spectrum import hann

FRAME_TURNS = 16  # parts the orders, yet follows a change of some percent a second
HOPS = 4  # frames that begin within one
LOW_BIN, TOP_ORDER = 4, 32  # the stretch of spectrum that is followed
STEPS = (3e-3, 5e-4, 5e-4)  # of speed, in each pass; the first reaches a factor of 2 to either side
SLIGHT_DRIFT = 0.02  # needs no third pass
REACH = 240  # steps from the reference
MAX_JUMP = 12  # steps from one frame to the next
JUMP_COST = 0.125  # of the largest jump, as a share of a frame's best match
OVERSAMPLING = 4  # a straight line between samples then loses under 1 dB at the top of the spectrum


def shaft_pace(motion: np.ndarray, turn_samples: float) -> np.ndarray | None:
    """The speed at each sample of `motion`, (axes, samples), over its mean. None if it is steady, or too short."""
    count = motion.shape[1]
    shrink = min(2.5 * TOP_ORDER / turn_samples, 1)
    length = next_fast_len(max(round(FRAME_TURNS * turn_samples * shrink), 2 * TOP_ORDER), real=True)
    kept = round(count * shrink)
    if kept < 2 * length:
        return None
    low = irfft(rfft(motion)[:, : kept // 2 + 1], kept)
    pace = np.ones(kept)
    for number, step in enumerate(STEPS):
        path = _slides(by_angle(low, pace) if number else low, length, step, against_mean=number > 0)
        if not number and np.ptp(path) < 2:
            return None
        pace *= np.exp(step * np.interp(_angle(pace), *_smoothed(path, length)))
        pace /= pace.mean()
        if number and np.ptp(pace) < SLIGHT_DRIFT:
            break
    return np.interp(np.linspace(0, kept - 1, count), np.arange(kept), pace)


def by_angle(motion: np.ndarray, pace: np.ndarray) -> np.ndarray:
    """`motion` as it would have been at its mean speed."""
    count = len(pace)
    length = next_fast_len(count, real=True)
    before, share = np.divmod(OVERSAMPLING * np.interp(np.arange(count), _angle(pace), np.arange(count)), 1)
    at, share = before.astype(np.int32), share.astype(np.float32)
    finer = (OVERSAMPLING * irfft(rfft(axis, length), OVERSAMPLING * length) for axis in motion)
    return np.array([fine[at] * (1 - share) + fine[at + 1] * share for fine in finer])


def _angle(pace: np.ndarray) -> np.ndarray:
    """In samples at the mean speed."""
    return np.cumsum(pace) - pace[0]


def _slides(motion: np.ndarray, length: int, step: float, against_mean: bool) -> np.ndarray:
    """By how many steps each frame's lines lie above those of the middle frame, or of the mean one."""
    frames = sliding_window_view(motion, length, axis=1)[:, :: length // HOPS]
    power = np.abs(rfft(frames * hann(length), PADDING * length)).astype(float) ** 2
    floor = running_median(power.mean(axis=1, keepdims=True)) + TINY
    lines = np.log1p(power / floor).sum(axis=0)
    points = np.exp(np.arange(np.log(PADDING * LOW_BIN), np.log(0.8 * lines.shape[1]), step))
    slid = np.array([np.interp(points, np.arange(len(row)), row) for row in lines - running_median(lines)])
    slid = (slid - slid.mean(axis=1, keepdims=True)).astype(np.float32)
    size = next_fast_len(len(points) + REACH, real=True)
    reference = slid.mean(axis=0) if against_mean else slid[len(slid) // 2]
    match = irfft(rfft(slid, size) * rfft(reference, size).conj(), size)[:, np.arange(-REACH, REACH + 1)]
    return _viterbi(match / (np.median(np.abs(match).max(axis=1)) + TINY)) - REACH


def _viterbi(match: np.ndarray) -> np.ndarray:
    """The path through `match`, (frames, slides), that gains most and jumps least."""
    jumps = np.arange(-MAX_JUMP, MAX_JUMP + 1)
    costs = JUMP_COST * (jumps / MAX_JUMP) ** 2
    padded, came_by = np.full(match.shape[1] + 2 * MAX_JUMP, -np.inf), []
    total, origins = padded[MAX_JUMP:-MAX_JUMP], sliding_window_view(padded, len(jumps))
    total[:] = match[0]
    for row in match[1:]:
        options = origins - costs
        best = options.argmax(axis=1)
        came_by.append(jumps[best])
        total[:] = row + options[np.arange(len(best)), best]
    path = [int(total.argmax())]
    for jump in reversed(came_by):
        path.append(path[-1] + jump[path[-1]])
    return np.array(path[::-1])


def _smoothed(path: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each frame and its slide, carried on in a straight line to both ends."""
    taper = hann(HOPS + 2)[1:]
    padded = np.pad(path.astype(float), HOPS + len(taper) // 2, "reflect", reflect_type="odd")
    slides = np.convolve(padded, taper / taper.sum(), "valid")
    return length / 2 + (np.arange(len(slides)) - HOPS) * (length // HOPS), slides
