"""Every byte outside a filled cell is kept, and a fill looks like its column."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsjax.tables.formats.text import splitting

FILES = {
    "plain": "t,a\n1,1.5\n2,«→2.5»\n3,3.5\n",
    "windows": "\ufefft,a\r\n1,1.5\r\n2,«NA→2.5»\r\n3,3.5",
    "old mac": "t,a\r1,1.5\r2,«#N/A→2.5»\r3,3.5\r",
    "decimal comma": "t;a;;\n1;1,50;;\n2;«→2,50»;;\n3;3,50;;\n;;;\n",
    "quoted decimal comma": 't,a\n1,"1,5"\n2,«→"2,5"»\n3,"3,5"\n',
    "tabs": "t\ta\n1\t1.5\n2\t«→2.5»\n3\t3.5\n",
    "bars and spaces": "t | a\n1 | 1.5\n2 |«→ 2.5»\n3 | 3.5\n",
    "all quoted": '"t","a"\n"1","1.5"\n"2",«""→"2.5"»\n"3","3.5"\n',
    "text": 'note,a\n"x, ""y""\nz",1\n5" nail,«→2»\nsemi;colon,3\n',
    "latin-1": "lieu;temp\udce9rature\nC\udcf4te;1\nC\udcf4te;«→2»\nC\udcf4te;3\n",
    "title": "Report, May\n\nt,a\n(s),(V)\n0,0\n1,«→1»\n\n10,10\nTotal,10\n\nSigned A. B.\n",
    "blank rows above a remark": "a,b\n1,1\n2,«→2»\n3,3\n,\n,\nChecked by Kim,\n",
    "metadata": "lat,lon,height\n52.5,13.4,38\n\ntime,a\n0,0\n1,«→1»\n10,10\n11,11\n12,12\n",
    "comments": "# made by hand\nt,a\n0,0\n# a pause, then more\n1,«→1»\n10,10\n",
    "excel's sep line": "sep=;\nt;a\n0;0\n1;«→1»\n10;10\n",
    "two files joined": "t,a\n0,0\n1,«→1»\nt,a\n10,10\n",
    "no header": "1,10\n«→2»,«→20»\n3,30\n",
    "no header, decimal comma": "1,5;2,5\n«→2,5»;3,5\n3,5;4,5\n",
    "numbered header": "0,1,2\n10,10,10\n20,«→20»,20\n30,30,30\n",
    "short row": "a,b\n1,10\n2«→,20»\n3,30\n",
    "one column": "value\n«→2»\n2\n«→3»\n4\n«NA→4»\n\n\n",
    "one column, decimal comma": "value\n1,5\n«→2,5»\n3,5\n",
    "one column, no header": "1,5\n«→2,5»\n3,5\n4\n",
    "thousands": "t;a\n1;1.000,5\n2;«→2.000,5»\n3;3.000,5\n",
    "thousands commas": 't,a\n1,900\n2,«→"1,200"»\n3,"1,500"\n',
    "percent": "t,a\n1,10%\n2,«→20%»\n3,30%\n",
    "exponent": "t,a\n1,1.00E-09\n2,«→2.00E-09»\n3,3.00E-09\n",
    "float noise": "a\n0.1\n«→0.2»\n0.30000000000000004\n",
    "large offset": "a\n1000000001\n1000000002\n«→1000000003»\n1000000004\n",
    "no minus zero": "a\n-0.1\n«→0.0»\n«→0.0»\n0.1\n",
    "nothing to fill": 'a, b\n 1 ,"2"\n\n3,4e0\n\n',
}


@pytest.mark.parametrize("name", FILES)
def test_only_gaps_change(fills, name):
    fills(FILES[name])


@given(st.text('a1,;" \r\n', max_size=40), st.sampled_from([",", ";", ""]))
def test_splitting_loses_nothing(text, separator):
    lines, ends = splitting.split_lines(text, separator)
    joined = [separator.join(splitting.split_cells(line, separator)) for line in lines]
    assert "".join(map(str.__add__, joined, ends, strict=False)) == text


def test_text_among_numbers_is_kept_unless_declared(fills):
    said = fills("a,b\n1,1\nERR,2\n3,3\n«→4»,4\n5,5\n")
    assert "Kept as text in a: 1 cell, first 'ERR' on line 3" in said
    fills("a\n«ERR→1»\n1\n«err→2»\n3\n«ERR→3»\n", "--missing=ERR")


def test_numbers_in_mixed_units_are_reported_as_text(fills):
    assert "Not filled (text): a (1)" in fills("a,b\n1 kg,1\n,2\n300 g,3\n")


def test_the_layout_can_be_stated(fills):
    fills("2020,2021\n1,1\n«→2»,2\n3,3\n", "--header=1", "--columns=2020")
    fills("1,5\n2,5\n«→3,5»\n4,5\n", "--separator=none")
    fills("t;a\n1;900\n2;«→1.200»\n3;1.500\n", "--decimal=,")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("t,a\n", "no rows of numbers"),
        ("t;a\n1;900\n2;\n3;1.500\n", r"1\.500 in column 'a', line 4.*--decimal"),
        ("a;b\n2,5;955\n3,5;1,360\n", "1,360 in column 'b'"),
        ("t,a\n1,1\n2,\n3,3\n4,4,5\n", "Line 5 has 3 cells"),
        ('n,a\n"x\ny",1\nz,inf\nw,3\n', "'a' holds inf on line 4"),
        ("\x7fELF\x02\x01\x01\0\0\0", "not text"),
        ("time,name\n1,x\n2,y\n", "No column of readings"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(core, fill_text, tmp_path, text, message):
    with pytest.raises(SystemExit, match=message):
        fill_text(text)
    assert not (tmp_path / "out.csv").exists()
