"""A physical model of a motor driving a pump, as a three-axis accelerometer on its bearing housing feels it.

Shaft harmonics, flow noise and impacts are forces; they reach the sensor directly and through the frame's resonances.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vibmon.sensors.simulator.kernels import Doubles, Floats, add_harmonics, add_impacts, ring, turn_shaft

NOMINAL_RPM = 1500.0
BPFO, BPFI = 3.585, 5.415  # a 6205 bearing: nine balls, and d/D = 0.2034
BEARING_SLIP = 0.012  # balls skid, so real impacts come 1 to 2% slower than the geometry says
BEARING_JITTER = 0.006  # spread of the time between impacts, as a share of it
LOAD_SLIP = 0.02  # an induction motor slows by this much at full load
WANDER, WANDER_S = 0.0015, 5.0  # the speed's relative spread, and how long it takes to change
VANES = 7
NEIGHBOUR_RPM = 1170.0
PASSBAND = 0.47  # of the sample rate: the sensor's anti-alias filter removes what lies above
FLOW_NOISE_G_RTHZ = 6e-4
SENSOR_NOISE_G_RTHZ = 1e-4  # a good MEMS accelerometer
GRAVITY_G = np.array([0.05, -0.08, 0.9955])  # z is up, and the sensor is not quite level
ROOM_C = 25.0
OFFSET_G_PER_C = np.array([4e-4, -4e-4, 1.2e-3])
SOFTENING_PER_C = 3e-4  # resonances fall as the frame warms
QUIETING_PER_C = 3e-3  # and the grease thins
HALF = np.float32(0.5)
BLOCK = 4096  # samples made at a time, so that the work stays in the processor's cache

# Amplitudes in g at nominal speed, for orders 1, 2, 3...
HEALTHY_G = (0.020, 0.009, 0.004, 0.002, 0.0012, 0.0015, 0.010, 0.001)
NEIGHBOUR_G = (0.0025, 0.0012, 0.0006)
IMBALANCE_G = 0.16
# For orders 1/2, 1, 3/2...: a loose foot clips the motion, which makes many harmonics and some half orders.
LOOSE_G = (0.012, 0.02, 0.01, 0.05, 0.008, 0.04, 0.005, 0.03, 0.003, 0.025, 0, 0.02, 0, 0.015, 0, 0.012)
RATTLE_G, BEARING_IMPACT_G = 0.15, 0.8

# Frequency in Hz, quality factor, gain at the peak, and how strongly an impact rings it.
RESONANCES = np.array(
    [
        (21.0, 8, 2.0, 0.02),  # the mounts: the shaft sweeps through them at 1,260 rpm
        (58.0, 12, 3.0, 0.04),
        (205.0, 14, 3.0, 0.12),
        (610.0, 6, 3.0, 0.7),
        (1180.0, 8, 3.0, 0.9),
        (3100.0, 12, 3.0, 1.5),  # the bearing housing
        (7400.0, 20, 2.0, 1.2),
    ]
)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How the machine is run. A fault's severity is 0 for none and 1 for severe; its amplitude is in proportion."""

    rpm: float = NOMINAL_RPM  # 0 stops it
    ramp_rpm_s: float = 400.0  # how fast the speed moves to `rpm`: a small value makes a sweep
    load: float = 0.5  # 0 to 1
    temperature_c: float = ROOM_C
    neighbour: float = 0.0  # 1 is a like machine running on the same floor
    imbalance: float = 0.0
    looseness: float = 0.0
    outer_race: float = 0.0
    inner_race: float = 0.0


class Motor:
    """`seed` chooses the noise. `build` chooses the machine: 0 is the one that the pretrained model knows.

    It begins at the speed of the first conditions that it is given.
    """

    def __init__(self, rate_hz: float, seed: int = 0, build: int = 0) -> None:
        self.rate_hz = rate_hz
        maker = np.random.default_rng(build)
        spread = 1.0 if build else 0.0
        self._resonances = RESONANCES * np.exp(spread * 0.12 * maker.standard_normal(RESONANCES.shape))
        shapes = maker.uniform(0.3, 1, (len(RESONANCES), 3)) * maker.choice([-1, 1], (len(RESONANCES), 3))
        self._shapes = shapes / np.linalg.norm(shapes, axis=1, keepdims=True)
        self._healthy, self._loose, self._neighbour = (
            _directions(maker, len(levels)) * np.array(levels, np.float32)[:, None]
            for levels in (HEALTHY_G, LOOSE_G, NEIGHBOUR_G)
        )
        self._random = np.random.default_rng(seed)
        # Looking normal values up by 16 random bits is several times faster than drawing them.
        half = self._random.standard_normal(1 << 15, np.float32)
        self._normal = np.concatenate([half, -half])
        self._shaft = np.array([np.nan, 0.0, 0.0])
        self._neighbour_shaft = np.array([NEIGHBOUR_RPM / 60 / rate_hz, 0.0, 0.0])
        self._impacts = np.ones((3, 1))
        self._ringing = np.zeros((len(RESONANCES), 2))
        self._knock_g = 0.0
        none = np.zeros(0, np.float32)  # compile it now: when a fault begins, that would silence a port for seconds
        add_impacts(none, self._impacts[0], 1.0, 0.0, none, none, none)

    @property
    def rpm(self) -> float:
        """The shaft's true speed now."""
        return float(self._shaft[0] * (1 + self._shaft[1]) * self.rate_hz * 60)

    def knock(self, peak_g: float = 2.0) -> None:
        """Strike the frame once, at the next sample."""
        self._knock_g = peak_g

    def run(self, conditions: Conditions, seconds: float) -> Floats:
        """The next `seconds`, rounded to whole samples: (samples, 3) in g."""
        samples = np.empty((round(seconds * self.rate_hz), 3), np.float32)
        modes = self._modes(conditions.temperature_c)
        for start in range(0, len(samples), BLOCK):
            block = samples[start : start + BLOCK]
            for axis, values in enumerate(self._respond(conditions, modes, len(block))):
                block[:, axis] = values
        return samples

    def _respond(self, now: Conditions, modes: Doubles, count: int) -> Floats:
        bits = self._random.bit_generator.random_raw(2 * count).view(np.uint16).reshape(count, 8)
        noise = self._normal.take(bits.T, mode="wrap")
        flow, hiss, wander, chance = noise[:3], noise[3:6], noise[6], noise[7]
        speed, angle = self._turn(self._shaft, now.rpm * (1 - LOAD_SLIP * now.load), now.ramp_rpm_s, wander)
        pace = speed * np.float32(self.rate_hz * 60 / NOMINAL_RPM)
        warmth = now.temperature_c - ROOM_C
        root_hz = (self.rate_hz / 2) ** 0.5

        flow_g = FLOW_NOISE_G_RTHZ * root_hz * (0.8 + 0.4 * now.load) * (1 - QUIETING_PER_C * warmth)
        force = flow * (np.float32(flow_g) * pace * np.sqrt(pace))
        tones = self._healthy.copy()
        tones[VANES - 1] *= 0.5 + now.load
        tones[0] *= 1 + now.imbalance * IMBALANCE_G / HEALTHY_G[0] * np.array([1, 0.1, 0.8], np.float32)  # y is axial
        _add_tones(force, angle, speed, pace * pace, tones)
        if now.looseness:
            _add_tones(force, angle * HALF, speed * HALF, np.float32(now.looseness) * pace * pace, self._loose)
        if now.neighbour:
            its_speed, its_angle = self._turn(self._neighbour_shaft, NEIGHBOUR_RPM, 0, chance)
            _add_tones(force, its_angle, its_speed, np.full(count, now.neighbour, np.float32), self._neighbour)

        response = force + np.float32(SENSOR_NOISE_G_RTHZ * root_hz) * hiss
        ring(response, force, self._strikes(now, speed, angle, pace, chance), modes, self._ringing)
        response += (GRAVITY_G + OFFSET_G_PER_C * warmth).astype(np.float32)[:, None]
        return response

    def _turn(self, shaft: Doubles, rpm: float, ramp_rpm_s: float, noise: Floats) -> tuple[Floats, Floats]:
        per_rpm = 1 / (60 * self.rate_hz)
        if np.isnan(shaft[0]):
            shaft[0] = rpm * per_rpm
        pull = 1 / (WANDER_S * self.rate_hz)
        ramp = ramp_rpm_s * per_rpm / self.rate_hz
        return turn_shaft(shaft, rpm * per_rpm, ramp, pull, WANDER * (2 * pull) ** 0.5, noise)

    def _strikes(self, now: Conditions, speed: Floats, angle: Floats, pace: Floats, chance: Floats) -> Floats:
        strikes = np.zeros(len(speed), np.float32)
        strikes[0], self._knock_g = self._knock_g, 0.0
        outer, inner, rattle = self._impacts
        if now.outer_race:
            size = np.float32(now.outer_race * BEARING_IMPACT_G) * pace
            add_impacts(strikes, outer, BPFO * (1 - BEARING_SLIP), BEARING_JITTER, speed, size, chance)
        if now.inner_race:  # this defect turns with the shaft, in and out of the loaded zone
            size = np.float32(now.inner_race * BEARING_IMPACT_G) * pace * (0.6 + 0.5 * np.cos(angle))
            add_impacts(strikes, inner, BPFI * (1 - BEARING_SLIP), BEARING_JITTER, speed, size, chance)
        if now.looseness:
            add_impacts(strikes, rattle, 1.0, 0.0, speed, np.float32(now.looseness * RATTLE_G) * pace, chance)
        return strikes

    def _modes(self, temperature_c: float) -> Doubles:
        """The resonances that the sensor can hear, as `ring` takes them."""
        hz, quality, gain, struck = self._resonances.T
        omega = 2 * np.pi * hz * (1 - SOFTENING_PER_C * (temperature_c - ROOM_C)) / self.rate_hz
        b0 = 1 - 1 / (1 + np.tan(omega / (2 * quality)))
        filters = [b0, -2 * (1 - b0) * np.cos(omega), 1 - 2 * b0, struck / (2 * b0 * np.sqrt(gain))]
        return np.column_stack([*filters, self._shapes * np.sqrt(gain)[:, None]])[hz < PASSBAND * self.rate_hz]


def _directions(maker: np.random.Generator, count: int) -> NDArray[np.complex64]:
    """The relative size and phase of `count` tones on each axis."""
    return (maker.uniform(0.5, 1.2, (count, 3)) * np.exp(2j * np.pi * maker.random((count, 3)))).astype(np.complex64)


def _add_tones(force: Floats, angle: Floats, speed: Floats, level: Floats, weights: NDArray[np.complex64]) -> None:
    add_harmonics(force, np.cos(angle), np.sin(angle), speed, level, weights, PASSBAND)
