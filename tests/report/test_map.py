"""`vibmon map` and `vibmon clusters`, as installed."""

import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread


@pytest.fixture
def mapped(vibmon, tmp_path):
    def run(*words):
        vibmon("map", *words, "--out", tmp_path / "map.csv")
        return list(csv.DictReader((tmp_path / "map.csv").read_text().splitlines()))

    return run


def points(rows):
    return np.array([[row[f"{method}{number}"] for method in ("pc", "kpc") for number in "123"] for row in rows], float)


def test_other_files_do_not_move_the_map(mapped, pump):
    alone = mapped(pump.well, "--model", pump.model, "--width", 5000)
    rows = mapped(pump.well, pump.worn, "--model", pump.model, "--width", 5000)
    assert rows[: len(alone)] == alone
    assert [row["offset_s"] for row in alone[:2]] == ["0.0", "0.5"]
    well, worn = points(alone), points([row for row in rows if row["state"] == "alarm"])
    assert len(worn) > 20
    assert abs(worn[:, 0].mean() - well[:, 0].mean()) > 5 * well[:, 0].std()


def test_without_a_model_the_first_file_is_the_healthy_one(mapped, pump):
    options = ("--rate", 3200, "--window", 0.5, "--kernel", "polynomial", "--width", 5000)
    rows = mapped(pump.learned, pump.worn, *options)
    learned = [row for row in rows if row["file"] == str(pump.learned)]
    assert np.all(abs(points(learned).mean(axis=0)) < 0.3 * points(learned).std(axis=0))
    assert len({row["mode"] for row in learned}) >= 2
    assert mapped(pump.worn, "--healthy", pump.learned, *options) == rows[len(learned) :]


def test_the_store_is_mapped_by_sensor_and_time(mapped, site):
    source = ("--data-dir", site.folder, "--sensor")
    assert {row["state"] for row in mapped(*source, "pump")} >= {"ok", "alarm"}
    assert max(row["time"] for row in mapped(*source, "pump", "--until", site.before_wear)) < site.before_wear
    assert {(row["state"], row["mode"]) for row in mapped(*source, "new")} == {("learning", "")}


def test_a_file_name_is_not_read_as_markup_or_mathematics_in_a_picture(vibmon, pump, tmp_path):
    shutil.copy(pump.well, tmp_path / (name := "_$\\bad{$.npy"))
    vibmon("map", name, "--model", pump.model, "--colour", "file", "--out", "map.svg", cwd=tmp_path)
    assert ElementTree.parse(tmp_path / "map.svg").getroot().tag.endswith("svg")


def test_the_picture_is_coloured_by_state(vibmon, pump, tmp_path):
    vibmon("map", pump.worn, "--model", pump.model, "--kernel", "sigmoid", cwd=tmp_path)
    red, green, blue = imread(tmp_path / "map.png")[200:, :, :3].T  # below the legend
    assert np.sum(red - np.maximum(green, blue) > 0.3) > 500
    assert np.sum(green - np.maximum(red, blue) > 0.1) > 500


def test_mistakes_are_explained(vibmon, pump, site):
    mistakes = {
        ".png, .svg or .csv": ("--out", "map.doc"),
        "above 0": ("--width", 0),
        "one of the recordings": ("a.csv", "--out", "a.csv"),
        "never runs": (pump.still, "--model", pump.model),
        "several sensors": ("--data-dir", site.folder),
        "no stored running": ("--data-dir", site.folder, "--sensor", "silent"),
    }
    for words, options in mistakes.items():
        assert words in vibmon("map", *options, fails=True).stderr


def test_clusters_lists_the_active_model(vibmon, pump, site):
    source = ("--data-dir", site.folder, "--sensor")
    listed = vibmon("clusters", *source, "pump", "--format", "json").stdout
    assert listed == vibmon("clusters", "--model", pump.model, "--format", "json").stdout
    rows = json.loads(listed)
    assert len(rows) >= 2  # two speeds
    assert 200 <= sum(row["size"] for row in rows) <= 240
    assert "still learning" in vibmon("clusters", *source, "new", fails=True).stderr
