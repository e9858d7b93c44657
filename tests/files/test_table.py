"""Tables for the clusterer: every number, or a message that names the line."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from vibmon.errors import VibmonError
from vibmon.sensors.files import read_table, table

NUMBERS = st.floats(-1e9, 1e9) | st.integers(-20, 20).map(float)


@given(
    values=arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=NUMBERS),
    separator=st.sampled_from(",;\t "),
    header=st.booleans(),
)
def test_any_numbers_come_back(save, values, separator, header):
    names = [f"{'f' if header else 'column '}{number + 1}" for number in range(values.shape[1])]
    rows = [names] * header + [map(repr, row) for row in values.tolist()]
    found, read = read_table(save("\n".join(map(separator.join, rows))))
    assert (found, read.tolist()) == (names, values.tolist())


@pytest.mark.parametrize(
    ("row", "mark"), [("{!r};{:.18e}", ","), ('"{!r}","{:+}"', ","), ('{{"p": {}, "q": {}}}', ".")]
)
def test_every_digit_counts_in_any_dialect(save, row, mark):
    random = np.random.default_rng(0)
    values = (random.normal(size=(300, 2)) * 10.0 ** random.integers(-30, 8, (300, 2))).tolist()
    assert read_table(save("\n".join(row.format(*each).replace(".", mark) for each in values)))[1].tolist() == values


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("0,1,2\n3,4,5\n", ["column 1", "column 2", "column 3"], [[0, 1, 2], [3, 4, 5]]),
        ("1,5\n2,7\n", ["column 1", "column 2"], [[1, 5], [2, 7]]),
        ("a,b\n1,5\n2,7\n", ["a", "b"], [[1, 5], [2, 7]]),
        ("s,m\n1,5\n2,7\n", ["s", "m"], [[1, 5], [2, 7]]),
        ("Größe\n1,5\n2,7\n", ["Größe"], [[1.5], [2.7]]),
        ("Plant 2\n\nday;=p;q\n01.03.2024;1,5;−2\n02.03.2024;2,5;3\nTotal;4;1\n", ["=p", "q"], [[1.5, -2], [2.5, 3]]),
        ('note,p\n"two\nlines, too",1\nplain,2\n', ["p"], [[1], [2]]),
        ("note,p\n#1,1\n#2,2\n", ["p"], [[1], [2]]),
    ],
)
def test_tables_as_saved(save, text, names, values):
    found, read = read_table(save(text))
    assert (found, read.tolist()) == (names, values)


def test_columns_and_notes(save, caplog):
    path = save("time,label,p,q\n0,a,1,2\n1,b,3,4\n")
    assert read_table(path, "q,3")[1].tolist() == [[2, 1], [4, 3]]
    assert not caplog.text
    assert read_table(path)[0] == ["time", "p", "q"]
    assert "left out: 2 'label'" in caplog.text and "taken as data: 1 'time'" in caplog.text


def test_a_quote_far_down(save):
    assert read_table(save("note,p\n" + "a,1\n" * 2000 + '"b, c",2\n'))[1].sum() == 2002


@pytest.mark.parametrize(
    "row", ["1,", "1,n/a", "1,nan", "1,inf", "-inf,-inf", "1,about 2", "1,2,3", "1", "#DIV/0!,2", "x,y"]
)
def test_a_bad_row_is_named(save, row):
    with pytest.raises(VibmonError, match="line 4: "):
        read_table(save(f"p,q\n1,2\n3,4\n{row}\n5,6\n7,8\n"))


def test_dressed_numbers_are_not_left_out(save):
    with pytest.raises(VibmonError, match=r"1 'p'.*line 2"):
        read_table(save("p;q\n1 013,2;1\n1 015,0;2\n"))


def test_arrays_and_the_size_limit(tmp_path, save, monkeypatch):
    np.save(path := tmp_path / "table.npy", np.arange(12).reshape(2, 6))
    assert read_table(path, "6,1")[1].tolist() == [[5, 0], [11, 6]]
    monkeypatch.setattr(table, "MAX_VALUES", 5)
    for large in (path, save("1,2,3\n4,5,6\n")):
        with pytest.raises(VibmonError, match="at most"):
            read_table(large)
