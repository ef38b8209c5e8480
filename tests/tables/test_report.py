import html.parser
import io

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("core")


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.rows = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.rows += [[]] * (tag == "tr")

    def handle_data(self, text):
        self.texts.append(text)
        if self.lasttag == "td" and text.strip():
            self.rows[-1].append(text)


def test_the_report_lists_gaps_totals_and_suspects_as_written(fill_text, core, tmp_path):
    hours = pd.date_range("2024-05-01", periods=200, freq="h", tz="Europe/Oslo", name="time")
    table = pd.DataFrame({"kwh": 20 + np.arange(200) ** 2 % 7}, hours, dtype="Int64")
    table.iloc[30:56], table.iloc[90] = None, 99
    core.guess, core.suspect = (lambda values: 22.4), lambda values: values == 99
    output = fill_text(table.drop(hours[150:153]).to_csv(), "--report", tmp_path / "report.html")
    rows, written = Page(tmp_path / "report.html").rows, pd.read_csv(io.StringIO(output))["kwh"]
    assert ["kwh", "26", "13%", "26", "0", "1 day 2 hours", "a number"] in rows
    assert ["2024-05-02 06:00", "2024-05-03 07:00", "1 day 2 hours", "kwh", "filled"] in rows
    assert ["2024-05-07 06:00", "2024-05-07 08:00", "3 hours", "all", "rows absent"] in rows
    assert ["kwh", "2024-05-04 18:00", "99", "line 92"] in rows
    totals = f"{written.sum() - 26 * 22:,}", f"{written.sum():,}"
    assert ("kwh", *totals) in [tuple(row[:3]) for row in rows]


def test_of_many_series_a_fair_few_are_drawn_and_all_are_listed(fill_text, tmp_path):
    lines = [
        f"s{size},{day},{'' if day == 3 or (size == 2 and day > 6) else size * 1.5}"
        for size in range(1, 31)
        for day in range(10)
    ]
    fill_text("\n".join(["id,day,x", *lines]), "--report", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    captions = [
        (name, why) for name, why in zip(page.texts, page.texts[1:], strict=False) if why[0] == ":"
    ]
    assert [why.split(",")[0] for _, why in captions][1:] == [
        ": the largest",
        ": the highest share of fills",
    ]
    assert [name for name, _ in captions][1:] == ["s30", "s2"]
    assert sum(row[-1:] == ["a number"] for row in page.rows) == 1 + 30


def test_users_text_stays_text(fill_text, tmp_path):
    names = ["<script>alert(1)</script>", "$x^$", "' onload='\udce9"]
    rows = "".join(f"<b>,{row}\n" for row in ("1,1,1", ",,", "3,3,3"))
    fill_text(f"id,{','.join(names)}\n{rows}", "--id=id", "--report", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert {*names[:2], "<b>"} <= {*page.texts} and "script" not in dict(page.tags)
    images = [attributes for tag, attributes in page.tags if tag == "img"]
    assert [(len(image), image["src"][:15]) for image in images] == [(2, "data:image/png;")] * 3
