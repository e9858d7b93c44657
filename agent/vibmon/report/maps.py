"""The map: windows on the first three principal components of the healthy ones, by linear and by kernel PCA."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from vibmon.analysis.kernel_pca import FIT_WINDOWS, Kernel, Maps
from vibmon.analysis.replay import replay
from vibmon.config import Alerts
from vibmon.errors import VibmonError
from vibmon.features.settings import LEVEL_DB, FeatureSettings, Floats
from vibmon.health.modes import locate
from vibmon.monitor.model import Model
from vibmon.reading import State, iso_time
from vibmon.report.drawing import Sheet
from vibmon.report.plot import Plot, Scale, Series, around
from vibmon.report.windows import Windows, joined, replayed_blocks, stored_blocks, stored_settings
from vibmon.sensors.files import Recording
from vibmon.store.controls import controls
from vibmon.store.database import Store
from vibmon.store.models import model_path
from vibmon.store.records import BLOCK_WINDOWS
from vibmon.store.span import Span
from vibmon.thinning import spaced, thin_stream

PAIRS = ((0, 1), (0, 2), (1, 2), (0, 3))  # the last shows a fault in a direction that healthy running never takes
MOST_BLOCKS = 100_000 // BLOCK_WINDOWS  # more are thinned, which bounds the memory
DRAWN_POINTS = 8000  # more only hide each other
LEGEND_ENTRIES, LEGEND_CHARACTERS = 20, 30
CAPTION = (
    "Linear PCA on the left, and kernel PCA ({}) on the right. Each dot is a window, on axes fitted to the baseline; "
    "percentages are shares of its variance. The bottom row shows the distance that the three components leave out."
)
STATES = list(State)

Points = NDArray[np.float64]  # (windows, 2, 4), as `Maps.project` gives them


class Group(NamedTuple):
    label: str
    colour: str
    points: Points


class Chart:
    """Each source's blocks, on a map that is fitted on `healthy` features `(windows, size)`."""

    def __init__(
        self,
        sources: Mapping[str, Sequence[Windows]],
        healthy: Floats,
        settings: FeatureSettings,
        model: Model | None,
        kernel: Kernel,
        fit_windows: int = FIT_WINDOWS,
    ) -> None:
        features, self._at_s, state_codes = joined(chain.from_iterable(sources.values()))
        healthy = healthy[spaced(len(healthy), fit_windows), : settings.pattern_size]
        patterns = features[:, : settings.pattern_size]
        self.maps = Maps(healthy, patterns, kernel)
        self.points = self.maps.project(patterns)
        self._baseline = self.maps.project(healthy)
        self._names = list(sources)
        lengths = [sum(len(block.at_s) for block in blocks) for blocks in sources.values()]
        modes = [locate(model.modes, each.astype(np.float32))[0] + 1 if model else 0 for each in features]
        self._keys = {
            "file": np.repeat(np.arange(len(sources)), lengths),
            "state": state_codes,
            "mode": np.array(modes),
        }

    def rows(self, dated: bool) -> Iterator[dict[str, Any]]:
        names = [f"{method}{number}" for method in ("pc", "kpc") for number in (1, 2, 3, "_rest")]
        for point, at_s, source, code, mode in zip(self.points, self._at_s, *self._keys.values(), strict=True):
            name = self._names[source]
            row = {"sensor": name, "time": iso_time(at_s)} if dated else {"file": name, "offset_s": float(at_s)}
            row |= {"state": STATES[code], "mode": int(mode) or None}
            yield row | {column: float(f"{value:.6g}") for column, value in zip(names, point.flat, strict=True)}

    def sheet(self, colour_by: str, width: float) -> Sheet:
        keys, groups = self._keys[colour_by], []
        present = np.unique(keys).tolist()
        palette = mpl.colormaps["tab10" if len(present) <= 10 else "tab20"]
        for index, key in enumerate(present):
            members = self.points[keys == key]
            members = members[spaced(len(members), max(DRAWN_POINTS // len(present), 1))]
            if colour_by == "state":
                groups.append(Group(STATES[key], STATES[key], members))
            else:
                label = self._names[key] if colour_by == "file" else f"mode {key or 'unknown'}"
                groups.append(Group(label, to_hex(palette(index % palette.N)), members))
        return draw(self.maps, groups, self._baseline, width)


def recorded_map(recordings: Sequence[Recording], model: Model, kernel: Kernel) -> Chart:
    named = ((each.name, block) for each in recordings for block in replayed_blocks(replay(each, model, Alerts())))
    sources = defaultdict(list)
    for name, block in thin_stream(named, MOST_BLOCKS):
        sources[name].append(block)
    if not sources:
        raise VibmonError("There is nothing to map: the machine never runs in these recordings.")
    return Chart(sources, baseline_windows(model), model.settings, model, kernel)


def stored_map(store: Store, span: Span, sensor: str, model: Model | None, kernel: Kernel) -> Chart:
    """Fitted on the baseline of `model` or of the active one; before there is one, on all that learning has seen."""
    model, settings = (model, model.settings) if model else stored_model(store, sensor)
    blocks = list(stored_blocks(store, span, sensor, settings, MOST_BLOCKS)) if settings else []
    if not settings or not blocks:
        fitting = " that fits the model" if model else ""
        raise VibmonError(f"There is nothing to map: {sensor} has no stored running{fitting} in this period.")
    if model:
        healthy = baseline_windows(model)
    else:
        healthy = joined(stored_blocks(store, Span(), sensor, settings, FIT_WINDOWS)).features
    return Chart({sensor: blocks}, healthy, settings, model, kernel)


def draw(maps: Maps, groups: list[Group], baseline: Points, width: float) -> Sheet:
    """The pairs of components down the page, with linear PCA on the left. `width` is in points."""
    groups = [Group("baseline", "#d9dee3", baseline), *groups]
    labels = [label if len(label) <= LEGEND_CHARACTERS else "…" + label[-LEGEND_CHARACTERS:] for label, _, _ in groups]
    labels[LEGEND_ENTRIES + 1 :] = [""] * (len(labels) - LEGEND_ENTRIES - 1)
    everything = np.concatenate([group.points for group in groups])

    def scale(method: int, component: int) -> Scale:
        names = [
            ("PC{} (dB; {:.1%})", "kPC{} ({:.1%})")[method].format(*each) for each in enumerate(maps.shares[method], 1)
        ]
        return around(
            [*names, ("Off the map (dB)", "Off the map")[method]][component], everything[:, method, component]
        )

    def plot(method: int, x: int, y: int) -> Plot:
        series = tuple(
            Series(label, points[:, method, x], points[:, method, y], colour, "dots" if place else "halo")
            for place, (label, (_, colour, points)) in enumerate(zip(labels, groups, strict=True))
        )
        return Plot("Map", CAPTION.format(maps.kernel.name), scale(method, x), scale(method, y), series)

    return Sheet([plot(method, *pair) for pair in PAIRS for method in (0, 1)], 2, width, 0.33 * width)


def stored_model(store: Store, sensor: str) -> tuple[Model | None, FeatureSettings | None]:
    """The active model and its settings. Before there is one, the settings of the newest block, if any."""
    if (number := controls(store, sensor).model) is not None:
        model = Model.load(model_path(store.folder, number))
        return model, model.settings
    return None, stored_settings(store, sensor)


def baseline_windows(model: Model) -> Floats:
    """The running windows that `model` learned from."""
    features = np.concatenate(model.runs)
    return features[features[:, LEVEL_DB] > model.rest_below_db]
