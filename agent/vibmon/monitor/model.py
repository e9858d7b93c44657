"""A trained model, and its file: a versioned NumPy archive of plain arrays, with no pickle in it."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from vibmon import tuning
from vibmon.clusters.clusterer import Clusterer
from vibmon.errors import VibmonError
from vibmon.features.rest import structure_db
from vibmon.features.settings import LEVEL_DB, VELOCITY_DB, FeatureSettings, Floats
from vibmon.health.modes import COMPONENTS, COORDINATES, Modes, locate, settled_noise
from vibmon.health.probability import Boundary
from vibmon.monitor.reasons import changed_bands
from vibmon.monitor.tones import Tones, lost_share
from vibmon.reading import Band
from vibmon.whole_file import whole_file

FORMAT = 2
RUNS_A_MEMBER = 100  # one large array takes three times its memory to write, and many small ones are slow to read
MAX_MODEL_BYTES = 100_000_000  # unpacked; the largest that training writes is a sixth of this
RATE_TOLERANCE = 0.05  # a sensor's clock, as time stamps measure it, is this far from its nominal rate


@dataclass(frozen=True)
class ModeLevels:
    mode: int  # counted from 1
    share: float  # of the running time in training
    rms_g: float
    velocity_mm_s: float
    loudest_hz: float


@dataclass(frozen=True, eq=False)
class Model:
    settings: FeatureSettings
    modes: Modes
    signal: Boundary
    residual: Boundary
    clusterer: Clusterer
    running_db: float  # the level of the quietest running, re 1 g
    stopped_db: float  # a level that was learned as rest, with a margin; minus infinity if none was
    provisional: bool
    runs: Sequence[Floats]  # what it was trained on, thinned, so that more can be added later
    faulty_runs: Sequence[Floats]

    @cached_property
    def tones(self) -> Tones:
        return Tones(self.settings, self.modes)

    @cached_property
    def variable_speed(self) -> bool:
        """Whether a new speed may be meant. A provisional model has not seen enough to deny it."""
        return self.provisional or self.tones.variable_speed

    @property
    def loudest_db(self) -> float:
        return float(self.modes.centre[:, LEVEL_DB].max())

    @property
    def rest_below_db(self) -> float:
        """Below this level only the machine's own tones count as running."""
        return max(self.stopped_db, self.running_db - tuning.REST_DB)

    @cached_property
    def tones_db(self) -> float:
        """How far the tones of the quietest running stand out. A spectrum that lacks them, however loud, is rest."""
        quietest = int(self.modes.centre[:, LEVEL_DB].argmin())
        return structure_db(self.settings, self.modes.centre[quietest], self.modes.windows.item(quietest))[0]

    @cached_property
    def levels(self) -> tuple[ModeLevels, ...]:
        loudest_bands = self.settings.spectrum_db(self.modes.centre).max(axis=1).argmax(axis=1)
        return tuple(
            ModeLevels(
                mode=index + 1,
                share=round(float(self.modes.share[index]), 3),
                rms_g=round(10 ** (float(centre[LEVEL_DB]) / 20), 4),
                velocity_mm_s=round(10 ** (float(centre[VELOCITY_DB]) / 20), 3),
                loudest_hz=round(float(self.settings.band_centres_hz[loudest_bands[index]]), 1),
            )
            for index, centre in enumerate(self.modes.centre)
        )

    def severities(self, distances: tuple[float, float, float, float], sensitivity: float = 1) -> tuple[float, float]:
        """In the signal subspace and in the residual."""
        main, others, broad, narrow = distances
        return sensitivity * self.signal.severity(main, others), sensitivity * self.residual.severity(broad, narrow)

    def check_fits(self, rate_hz: float, axes: int) -> None:
        check_fits(("The model", self.settings.rate_hz, self.settings.axes), ("the sensor", rate_hz, axes))

    def baseline_db(self, mode: int) -> Floats:
        """The healthy spectrum `(axes, bands)` of a mode, counted from 1 as in a reading."""
        return self.settings.spectrum_db(self.modes.centre[mode - 1])

    def resembled_mode(self, features: Floats) -> int:
        """The mode, counted from 1, whose tones the averaged `features` have, or else the likeliest."""
        features = np.array(features, np.float32)
        spectrum, likeliest = self.settings.spectrum_db(features), locate(self.modes, features)[0]
        moved = lost_share(spectrum, self.baseline_db(likeliest + 1)) > tuning.LOST_SHARE
        return (matches[0].mode if moved and (matches := self.tones.matches(spectrum)) else likeliest) + 1

    def changes(self, runs: Sequence[Floats]) -> tuple[Band, ...]:
        """Where `runs`, on average, differ most from the mode that they resemble."""
        features = np.concatenate(runs).mean(axis=0, dtype=np.float32)
        mode, size = self.resembled_mode(features) - 1, self.settings.pattern_size
        centre = self.modes.centre[mode]
        return changed_bands(
            self.settings, features, centre, np.abs(features - centre)[:size] / self.modes.spread[mode]
        )

    def save(self, path: Path) -> None:
        groups: dict[str, Mapping[str, Any]] = {
            "settings": {name: getattr(self.settings, name) for name in ("rate_hz", "window_s", "axes")},
            "modes": self.modes._asdict(),
            "signal": self.signal._asdict(),
            "residual": self.residual._asdict(),
            "clusterer": self.clusterer.to_arrays(),
            "machine": {name: getattr(self, name) for name in ("running_db", "stopped_db", "provisional")},
        }
        arrays = {f"{group}/{name}": value for group, members in groups.items() for name, value in members.items()}
        runs = chain(_joined("runs", self.runs), _joined("faulty_runs", self.faulty_runs))
        with whole_file(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, value in chain([("format", FORMAT)], arrays.items(), runs):
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, value, allow_pickle=False)

    @classmethod
    def load(cls, path: Path, with_runs: bool = True) -> Self:
        """Without its runs a model scores the same in far less memory, but is not to be saved or added to."""
        with path.open("rb") as file:
            try:
                if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_MODEL_BYTES:
                    raise VibmonError(f"{path}: a model may unpack to at most {MAX_MODEL_BYTES:,} bytes.")
                file.seek(0)
                archive = np.load(file, allow_pickle=False)
                arrays = {name: archive[name] for name in archive if with_runs or "runs/features" not in name}
                if (version := int(arrays["format"])) > FORMAT:
                    raise NewerModelError(
                        f"{path} is a model of format {version}, from a newer vibmon. Upgrade vibmon."
                    )
                return cls._from_arrays(_from_format_1(arrays) if version == 1 else arrays)
            except VibmonError:
                raise
            except Exception as error:  # damaged bytes can fail in any layer: zip, deflate, NumPy's header, the shapes
                raise VibmonError(f"{path} is damaged, or not a model that `vibmon train` wrote ({error}).") from None

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        def group(name: str) -> dict[str, Any]:
            members = {
                key.removeprefix(f"{name}/"): value for key, value in arrays.items() if key.startswith(f"{name}/")
            }
            return {key: value if value.ndim else value.item() for key, value in members.items()}

        def runs(name: str) -> list[Floats]:
            if not (parts := [part for key, part in group(name).items() if key.startswith("features")]):
                return []
            features = np.concatenate(parts, dtype=np.float32).reshape(-1, settings.size)
            return np.split(features, np.cumsum(arrays[f"{name}/lengths"], dtype=int))[:-1]

        settings = FeatureSettings(**group("settings"))
        modes = Modes(**{name: np.ascontiguousarray(array, np.float32) for name, array in group("modes").items()})
        clusterer = Clusterer.from_arrays(group("clusterer"))
        size = settings.pattern_size
        shapes = [(settings.size,), (size,), (COMPONENTS, size), (COORDINATES,), (size + COORDINATES,), (size,)]
        for array, shape in zip(modes, [*shapes, (), (), ()], strict=True):  # the kernels check no bounds
            if array.shape != (max(len(modes.share), 1), *shape) or not np.isfinite(array).all():
                raise ValueError("its modes do not fit its settings")
        if clusterer.features != size:
            raise ValueError("its clusters do not fit its settings")
        return cls(
            settings,
            modes,
            Boundary(**group("signal")),
            Boundary(**group("residual")),
            clusterer,
            runs=runs("runs"),
            faulty_runs=runs("faulty_runs"),
            **group("machine"),
        )


def _joined(group: str, runs: Sequence[Floats]) -> Iterator[tuple[str, Any]]:
    yield f"{group}/lengths", np.array(list(map(len, runs)), int)
    for start in range(0, len(runs), RUNS_A_MEMBER):
        yield f"{group}/features{start}", np.concatenate(runs[start : start + RUNS_A_MEMBER], dtype=np.float16)


def _from_format_1(arrays: dict[str, Any]) -> dict[str, Any]:
    """Its residual limits included the average's own noise."""
    noise = np.mean(arrays["modes/noise"][:, :-COORDINATES]) * settled_noise()
    return arrays | {
        "modes/windows": np.maximum(arrays["modes/share"] * arrays["runs/lengths"].sum(), tuning.STEADY_WINDOWS),
        "residual/first_limit": np.sqrt(arrays["residual/first_limit"] ** 2 - noise),
        "residual/second_limit": arrays["residual/second_limit"] - np.sqrt(noise) * tuning.NOISE_SIGMAS,
    }


class NewerModelError(VibmonError):
    """The file is sound, and must be left as it is."""


def check_fits(wanted: tuple[str, float, int], given: tuple[str, float, int]) -> None:
    """Refuse to compare two things, each a name, a rate and a number of axes, that were not sampled alike."""
    if given[2] != wanted[2] or not abs(given[1] / wanted[1] - 1) <= RATE_TOLERANCE:
        first, second = (
            f"{name} has {axes} {'axis' if axes == 1 else 'axes'} at {hz:g} Hz" for name, hz, axes in (wanted, given)
        )
        raise VibmonError(f"{first}, but {second}. A model fits only the rate and axes that it was trained on.")
