"""What is filled, what is left, and which method is trusted."""

import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax.tables.columns.markers import likely_marker

NAN = np.nan
WAVE = 5 + 6 * np.sin(np.arange(70) * 2.0)


def with_gap(values, rows=(30,)):
    return np.where(np.isin(np.arange(len(values)), rows), NAN, values)


def test_a_column_that_was_never_negative_gets_no_negative_fill(core):
    core.guess = lambda values: WAVE[:, None]
    gaps = np.flatnonzero(WAVE < 0)
    result = tsjax.fill_details(with_gap(WAVE, gaps))
    assert (result.filled[gaps] == 0).all() and result.lower.min() == 0
    stated = tsjax.fill(with_gap(WAVE, gaps), bounds=(-5, None))
    np.testing.assert_allclose(stated, WAVE)


def test_bounds_apply_to_fills_only(fills):
    fills("a,b\n90,90\n«→20»,«→30»\n50,50\n", "--max=20", "--max=b=30")
    fills("a\n1\n«→3»\n1\n", "--min=2.4")
    fills("a\n1\n«→2.4»\n1\n", "--min=2.4", "--max=2.6")


def test_a_long_gap_stays_whole(fills):
    said = fills("x\n1\n«→2»\n3\n\n\n\n7\n", "--max-gap=2")
    assert "Not filled (gaps longer than 2): x (3)" in said
    fills("t,x\n1,1\n2,2\n3,\n6,6\n", "--max-gap=2")


def test_nothing_is_made_up_outside_a_series_readings_if_so_asked(fills):
    said = fills("id,x\nA,\nA,1\nA,«→2»\nA,3\nA,\nB,\nB,5\n", "--inside-only")
    assert "Not filled (outside its readings): x (3)" in said


def test_a_fill_is_one_fit_and_one_inference(core):
    result = tsjax.fill_details(with_gap(WAVE))
    assert result.filled[30] and result.upper[30] and result.draws(2)
    assert len(core.fits) == len(core.inferences) == 1


def test_a_suspect_reading_is_named_and_kept(fills, core):
    core.suspect = lambda values: values > 80
    said = fills("t,x\n1,1\n2,85\n3,3\n4,«→4»\n5,5\n")
    assert "Suspect readings, kept but given little weight: 85 in x on line 3." in said


def test_zeros_are_real_unless_declared(fills):
    fills("x\n3\n0\n«→0»\n0\n5\n")
    fills("hour,x\n0,2\n1,«0→4»\n2,6\n", "--missing=0")
    fills("x\n1\n«inf→2»\n3\n", "--missing=inf")


def test_an_undeclared_marker_stops_the_run(fills, fill_text):
    text = "t;x\n1;1,5\n2;-200\n3;3,5\n4;-200,0\n5;5,5\n"
    with pytest.raises(SystemExit, match=r"line 3.*--missing=-200 .*--real=-200 "):
        fill_text(text)
    fills(text, "--real=-200")
    fills("t;x\n1;1,5\n2;«-200→2,5»\n3;3,5\n4;«-200,0→4,5»\n5;5,5\n", "--missing", "-200")
    fills("x\n1\n«-99→2»\n«-999→3»\n4\n", "--missing=-99,-999")


@pytest.mark.parametrize("marker", [-200, -9999, -999.25, 9999, 65535, 1e20, -99.9])
def test_usual_markers_are_noticed(marker):
    assert likely_marker(np.append(WAVE, marker)) == marker


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 1000, 3],
        [-1, 0, 5, 12],
        [-1, 1, 1, -1],
        [-200, -150, 30, 400],
        [0, 500, 999],
        [*(WAVE + 1000), 0, 0, 0],
        [*WAVE, 5e7],
    ],
)
def test_real_extremes_are_not_markers(values):
    assert likely_marker(np.array(values, float)) is None


def test_ids_counters_flags_and_empty_columns_are_left(core):
    rows = np.arange(70)
    table = pd.DataFrame(
        {
            "No": with_gap(rows),
            "order_id": with_gap(rows * 7 % 11),
            "storm": np.where(rows % 2, 1, NAN),
            "dead": np.where(rows < 5, WAVE, NAN),
            "never": NAN,
            "sky": ["fog", None] * 35,
            "x": with_gap(rows),
        }
    )
    with pytest.warns(UserWarning, match="counter.*No.*id.*order_id.*storm.*dead.*never"):
        filled = tsjax.fill(table)
    pd.testing.assert_frame_equal(filled, table.assign(x=rows * 1.0))
    filled = tsjax.fill(table, columns="dead")
    assert filled["dead"].notna().all() and filled["x"].isna().any()
    assert core.seen[0].shape[1] == 2  # It still learns from x.
