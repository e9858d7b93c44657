"""Does kernel PCA show more of a gearbox's condition than linear PCA? A published experiment, on public recordings.

    python benchmarks/gearbox_map.py FOLDER [PICTURE.png]

FOLDER holds `healthy-LOAD.npz` and `broken-LOAD.npz` from the SpectraQuest gearbox simulator, for loads of 0 to 90%.
Each window becomes 15 PSD variables. The maps are fitted on the first half of each healthy recording. How well a map
shows a difference is the balanced accuracy of a classifier on its three components, trained on the recordings'
first halves and tested on their second halves.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.signal import welch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from vibmon.analysis.kernel_pca import Kernel, Maps
from vibmon.report.maps import Group, draw

VARIABLES = 15
WINDOW, SEGMENT = 2048, 240  # samples; eight FFT bins for each variable
UNLOADED_UP_TO = 10  # percent
GROUPS = {
    "healthy, loaded": "#23895a",
    "healthy, unloaded": "#19b8cf",
    "broken, loaded": "#cc2f35",
    "broken, unloaded": "#d04fd0",
}


def read(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first channel's PSD variables `(windows, 15)`, each window's group, and whether it is in a first half."""
    found = []
    for path in sorted(folder.glob("*.npz")):
        condition, load = path.stem.split("-")
        with np.load(path) as file:
            g = (file["counts"] * file["g_per_count"])[:, 0]
            _, psd = welch(g[: len(g) // WINDOW * WINDOW].reshape(-1, WINDOW), float(file["rate_hz"]), nperseg=SEGMENT)
        group = 2 * (condition == "broken") + (int(load) <= UNLOADED_UP_TO)
        variables = psd[:, 1:].reshape(len(psd), VARIABLES, -1).mean(axis=2)
        found.append((variables, np.full(len(psd), group), np.arange(len(psd)) < len(psd) / 2))
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def scores(points: np.ndarray, groups: np.ndarray, early: np.ndarray) -> str:
    """Healthy against broken by a plane, loaded and then unloaded; and all four groups by their nearest neighbours."""
    plane, neighbours = LinearDiscriminantAnalysis(), KNeighborsClassifier()
    found = []
    for classifier, members in (plane, groups % 2 == 0), (plane, groups % 2 == 1), (neighbours, groups >= 0):
        classifier.fit(points[members & early], groups[members & early])
        found.append(balanced_accuracy_score(groups[members & ~early], classifier.predict(points[members & ~early])))
    return "".join(f"{score:12.1%}" for score in found)


def main(folder: Path, picture: str | None = None) -> None:
    power, groups, early = read(folder)
    print(", ".join(f"{name}: {np.sum(groups == group)}" for group, name in enumerate(GROUPS)))
    print(f"{'':20}{'variance':>12}{'loaded':>12}{'unloaded':>12}{'four groups':>12}")
    healthy, decibels = early & (groups < 2), 10 * np.log10(power)
    for scale, variables in ("power", power / power.mean()), ("dB", decibels):
        narrow = Kernel(width=Maps(variables[healthy], variables[healthy], Kernel()).width)  # suits healthy data alone
        kernels = {"linear": Kernel(), "rbf": Kernel(), "rbf, narrow": narrow}
        for name, kernel in (kernels | {name: Kernel(name) for name in ("polynomial", "sigmoid")}).items():
            maps, method = Maps(variables[healthy], variables, kernel), int(name != "linear")
            points = maps.project(variables)[:, method, :3]
            print(f"{scale:8}{name:12}{maps.shares[method].sum():12.1%}{scores(points, groups, early)}")
    if picture:
        maps = Maps(decibels[healthy], decibels, Kernel())
        points = maps.project(decibels)
        drawn = [Group(name, colour, points[groups == group]) for group, (name, colour) in enumerate(GROUPS.items())]
        draw(maps, drawn, points[healthy], width=500).as_figure().savefig(picture)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
