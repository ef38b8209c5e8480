import numpy as np
import pytest

from tsjax.datasets import read_archive
from tsjax.datasets.archive import parse_archive

EXPECTED = [[1.5, 2, np.nan], [4, 5, 6]]
VALUES = "@attribute a numeric\n@attribute b REAL\n@attribute c integer\n"
_ = np.nan


@pytest.mark.parametrize(
    "text",
    [
        "1\t1.5\t2\tNaN\n-1\t4\t5\t6\n",
        "\ufeff1\t1.5\t2\t\r\n\r\n-1\t4\t5\t6",
        "  1.0e+00  1.5  2  NaN\n -1.0e+00  4  5  6\n",
        'Export\t\t\t\n\nlabel\ta\tb\tc\n"1"\t"1.5"\t"2"\t""\n"-1"\t"4"\t"5"\t"6"\n',
        "1,1.5,2,NaN\n-1,4,5,6\n",
        "1,1.5,2,,\n-1,4,5,6,\n",
        "1;1,5;2;\n-1;4;5;6\n;;;\n",
        "1;1,500;2;\n-1;4;5;6,0\n",
        "1;1,500E+00;2;\n-1;4;5;6\n",
        "1,0;1,5 kg;2 kg;-\n-1,0;4 kg;5 kg;6 kg\n",
        "1\t1.5 e\t2 \t: c\n-1\t4\t5 p\t6\n",
        "1\t1.5\t2\t#N/A\n-1\t4\t5\t6\n",
        "# about\n@problemName X\n@classLabel true 1 -1\n@data\n1.5,2,?:1\n4,5,6:-1\n",
        "@equalLength false\n@classLabel true 1 -1\n@data\n1.5,2:1\n4,5,6:-1\n",
        f"% about\n@RELATION x\n{VALUES}@ATTRIBUTE y{{1,-1}}\n@DATA\n1.5,2,?,1\n4,5,6,'-1'\n",
        f"@relation x\n@attribute 'the kind' {{1,-1}}\n{VALUES}@data\n1,1.5,2,?\n-1, 4, 5, 6\n",
        f"@relation x\n@attribute id string\n@attribute Class numeric\n{VALUES}@data\n"
        "'a,b',1,1.5,2,?\nc,-1,4,5,6\n",
        f"@relation x\n@attribute y {{1,-1}}\n@attribute bag relational\n{VALUES}@end bag\n@data\n"
        '1,"1.5,2,?"\n-1,"4,5,6"\n',
        "@timeStamps true\n@classLabel true 1 -1\n@data\n"
        "(.2,2),(.1,1.5):1\n(.1,4),(.2,5),(.3,6):-1",
    ],
)
def test_every_form_gives_the_same_series(text):
    series, labels = parse_archive(text.encode(), "sample")
    np.testing.assert_array_equal(series, EXPECTED)
    assert labels.tolist() == ["1", "-1"]


@pytest.mark.parametrize("cells", ["1,234.5\t2,000\t(3)", "1.234,5\t2.000\t\u22123"])
def test_numbers_are_read_as_in_a_table(cells):
    assert parse_archive(f"1\t{cells}".encode(), "sample").series.tolist() == [[1234.5, 2000, -3]]


def test_colons_inside_timestamps_do_not_split_channels():
    text = "@timeStamps true\n@classLabel true a\n@data\n"
    text += "(2007-01-01 00:00:00,1),(2007-01-01 00:01:00,2):a"
    assert parse_archive(text.encode(), "sample").series.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("(0,1),(1,2),(7,3):(1,5),(7,6):1", [[[1, 2, _, _, _, _, _, 3], [_, 5, _, _, _, _, _, 6]]]),
        ("(0,1),(1,2),(2,3):1\n(1,5),(2,6):1", [[1, 2, 3], [_, 5, 6]]),
        ("(2020-01-31,1),(2020-02-29,2),(2020-04-30,3):1", [[1, 2, _, 3]]),
        (
            "(2020-01-01 10:00,1),(2020-01-01 12:00,2):1\n"
            "(2021-05-01 00:30,3),(2021-05-01 01:30,4):1",
            [[1, _, 2], [3, 4, _]],
        ),
    ],
)
def test_values_stand_at_their_timestamps(lines, expected):
    text = f"@timeStamps true\n@equalLength true\n@classLabel true 1\n@data\n{lines}"
    np.testing.assert_array_equal(parse_archive(text.encode(), "sample").series, expected)


def test_an_arff_file_with_no_class_keeps_its_last_value():
    series, labels = parse_archive(f"@relation x\n{VALUES}@data\n1,2,3".encode(), "sample")
    assert (series.tolist(), labels) == ([[1, 2, 3]], None)


def test_a_file_without_labels_keeps_its_last_channel():
    series, labels = parse_archive(b"@classLabel false\n@data\n1,2,3:4,5,6", "sample")
    assert series.tolist() == [[[1, 2, 3], [4, 5, 6]]]
    assert labels is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t1\t2\t3\n2\t4\t5", "line 2 is shorter"),
        ("@classLabel true a\n@data\n1,2:a\n1,", "line 4 is shorter"),
        ("1\t1\tx\n", "line 1.*'x'"),
        ("1\t573\t615\n2\t866\t1,226\n", "line 2.*1,226 may mark decimals or thousands"),
        ("1\t1\t1_000\n", "line 1.*'1_000'"),
        ("1\t1\tinf\n", "line 1.*infinite"),
        (f"@relation x\n{VALUES}@data\n1,2", "line 6.*2 fields.*names 3"),
        ("@data\n(0,1),(0,2)", "two values at one timestamp"),
        ("@data\n(0,1),(0.000001,2),(9,3)", "no regular grid"),
        ("@data\n(1/2/20,1),(2/2/20,2)", "neither a number nor a date"),
        ("@data\n(0,1),2,(2,3)", "line 2.*lacks a timestamp"),
        ("", "holds no series"),
    ],
)
def test_a_damaged_file_is_named_with_its_line(text, message):
    with pytest.raises(ValueError, match=f"sample.*{message}"):
        parse_archive(text.encode(), "sample")


@pytest.mark.parametrize(
    ("first", "second", "shape"),
    [
        ("GunPoint_TRAIN.ts", "GunPoint_TRAIN.txt", (50, 150)),
        ("GunPoint_TRAIN.ts", "GunPoint_TRAIN.arff", (50, 150)),
        ("BasicMotions_TRAIN.ts", "BasicMotions_TRAIN.arff", (40, 6, 100)),
        ("DodgerLoopGame_TRAIN.ts", "DodgerLoopGame_TRAIN.tsv", (20, 288)),
    ],
)
def test_published_forms_of_one_set_agree(shared_data, first, second, shape):
    one, other = (read_archive(shared_data / "formats" / name) for name in (first, second))
    assert one.series.shape == shape
    np.testing.assert_allclose(one.series, other.series, atol=1e-6)
    np.testing.assert_array_equal(one.labels, other.labels)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("Adiac_TRAIN", (390, 176)),
        ("PickupGestureWiimoteZ_TRAIN.ts", (50, 361)),
        ("UnitTestTimeStamps_TRAIN.ts", (4, 4)),
    ],
)
def test_other_published_files_load(shared_data, name, shape):
    assert read_archive(shared_data / "formats" / name).series.shape == shape
