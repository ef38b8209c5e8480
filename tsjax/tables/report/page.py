"""The HTML report: one file, with its pictures inside and no scripts."""

import base64
import html
import io

import numpy as np

from tsjax.tables.report import listings, summary
from tsjax.tables.report.listings import Rows
from tsjax.tables.report.pictures import draw_series
from tsjax.tables.report.wording import counted, local_ticks, percent, printable, time_labels
from tsjax.tables.result import FilledTable
from tsjax.tables.time.grid import Track

_MAX_PICTURES = 40
_SHOWN_ROWS = 12  # A long list shows so many rows, and the rest fold away.
_SHOWN_COLUMNS = 25  # The same, for a list with a row for each column.
_NAME_HEADINGS = {"Column", "Columns", "Series", "Kind", "Status", "Gaps of"}
_LEFT_ALIGNED = _NAME_HEADINGS | {"From", "To", "Time", "Place"}
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2333; background: white;
       max-width: 1000px; margin: 2.5em auto; padding: 0 1em; overflow-wrap: break-word }
h1 { margin-bottom: .1em } h3 { margin: 1.8em 0 .3em }
h2 { margin: 1.8em 0 .4em; padding-bottom: .15em; border-bottom: 2px solid #1c2333 }
p { margin: .5em 0 } .lead { font-size: 1.15em }
.small, figcaption { color: #566074; font-size: .9em }
.table { overflow-x: auto; margin: .6em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .93em }
th, td { padding: .25em 1.3em .25em 0; text-align: right; border-bottom: 1px solid #dde1e8 }
th { border-bottom-color: #8b94a7 } .words { text-align: left }
figure { margin: .8em 0; break-inside: avoid } img { width: 100% }
summary { cursor: pointer; color: #1864ab }
</style>"""


def _escape(text: str) -> str:
    """Returns text that is safe inside HTML."""
    return html.escape(printable(text))


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{_escape(text)}</p>'


def _table(rows: Rows) -> str:
    """Returns an HTML table, whose first row is its headings."""
    styles = [' class="words"' if heading in _LEFT_ALIGNED else "" for heading in rows[0]]

    def line(row: tuple[str, ...], tag: str) -> str:
        pairs = zip(row, styles, strict=True)
        cells = "".join(f"<{tag}{style}>{_escape(cell)}</{tag}>" for cell, style in pairs)
        return f"<tr>{cells}</tr>"

    lines = [line(rows[0], "th"), *(line(row, "td") for row in rows[1:])]
    return '<div class="table"><table>' + "\n".join(lines) + "</table></div>"


def _folded(rows: Rows, noun: str, *, shown: int = _SHOWN_ROWS) -> str:
    """Returns a table of the first `shown` rows, with the rest behind a click."""
    head = rows[: shown + 1]
    rest = rows[shown + 1 :]
    if len(rest) < 4:
        return _table(rows)
    label = f"{len(rest):,} more {noun}" if shown else f"{len(rest):,} {noun}"
    folded = f"<details><summary>{label}</summary>{_table([rows[0], *rest])}</details>"
    return _table(head) + folded if shown else folded


def render_report(result: FilledTable, *, title: str) -> bytes:
    """Returns the whole page, in UTF-8."""
    parts = [_HEAD, f"<title>{_escape(title)}</title>", f"<h1>{_escape(title)}</h1>"]
    parts += [*_opening_section(result), *_gaps_section(result)]
    if len(totals := listings.totals(result)) > 1:
        note = "Before counts the readings alone. After adds the fills, as they were written."
        parts += [
            "<h2>Totals</h2>",
            _paragraph(note),
            _folded(totals, "columns", shown=_SHOWN_COLUMNS),
        ]
    if count := sum(map(len, result.suspects.values())):
        verb = "disagrees" if count == 1 else "disagree"
        note = (
            f"{counted(count, 'reading')} {verb} with the readings "
            "nearby. Such readings are unchanged, and had little weight in the fills."
        )
        parts += ["<h2>Suspect readings</h2>", _paragraph(note)]
        parts.append(_folded(listings.suspects(result), "readings"))
    if result.fill_counts:
        parts += [*_columns_section(result), *_method_section(result)]
    return "\n".join([*parts, "</html>\n"]).encode()


def _opening_section(result: FilledTable) -> list[str]:
    """Returns the table's extent, and what was missing in each column."""
    plan = result.plan
    ticks = local_ticks(plan)[plan.rows]
    series = len(plan.timeline.tracks)
    first, last = time_labels(plan, np.array([ticks.min(), ticks.max()]))
    missing = sum(int(plan.fillable_rows(index).sum()) for index in plan.roles.targets)
    cells = len(plan.rows) * len(plan.roles.targets)
    extent = f"{series:,} series" if series > 1 else counted(len(plan.rows), "row")
    lead = (
        f"{extent} from {first} to {last}. {missing:,} of {cells:,} cells were missing "
        f"({percent(missing / max(cells, 1))}). {summary.headline(result)} No reading was changed."
    )
    parts = [_paragraph(lead, "lead")]
    if len(overview := listings.overview(result)) > 1:
        parts.append(_folded(overview, "columns", shown=_SHOWN_COLUMNS))
    return parts


def _gaps_section(result: FilledTable) -> list[str]:
    """Returns the list of gaps, or nothing if there are none."""
    rows, count = listings.gaps(result)
    cut = f" The longest {len(rows) - 1:,} are listed." if count >= len(rows) else ""
    note = "1 gap." if count == 1 else f"{count:,} gaps, longest first.{cut}"
    return ["<h2>Gaps</h2>", _paragraph(note), _folded(rows, "gaps")] if count else []


def _columns_section(result: FilledTable) -> list[str]:
    """Returns each filled column's errors and pictures, and its totals by series."""
    parts = ["<h2>The fills, and how far to trust them</h2>"]
    parts.append(_paragraph(f"{summary.check_legend(result)} Lower is better."))
    shown = {index: _series_to_draw(result, index) for index in result.fill_counts}
    most_first = sorted(shown, key=lambda index: -result.fill_counts[index])
    within = np.cumsum([len(shown[index]) for index in most_first]) <= _MAX_PICTURES
    drawn = set(np.array(most_first)[within].tolist())
    if not within.all():
        parts.append(_paragraph(f"The {len(drawn)} columns with the most fills are drawn."))
    for index in result.progress(shown, "report"):
        name = result.column_name(index)
        parts += [f"<h3>{_escape(name)}</h3>", _table(listings.errors(result, index))]
        if index in drawn:
            parts += [_figure(result, index, track, why) for track, why in shown[index]]
        if labels := result.plan.roles.labels.get(index):
            key = ", ".join(f"{number} is {label}" for number, label in enumerate(labels))
            parts.append(_paragraph(f"In the picture, {key}.", "small"))
        if len(result.plan.timeline.tracks) > 1:
            rows = listings.by_series(result, index)[: 5 * listings.MAX_LISTED_ROWS]
            parts.append(_folded(rows, "series, with their totals", shown=0))
    return parts


def _figure(result: FilledTable, index: int, track: Track, why: str) -> str:
    """Returns the picture of one column of one series, with the PNG inside it."""
    png = io.BytesIO()
    draw_series(result, index, track).savefig(png, format="png")
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    caption = f"<figcaption><b>{_escape(track.name)}</b>{why}</figcaption>" if track.name else ""
    image = f'<img alt="Readings and fills of {_escape(result.column_name(index))}" src="{source}">'
    return f"<figure>{caption}{image}</figure>"


def _series_to_draw(result: FilledTable, index: int) -> list[tuple[Track, str]]:
    """Returns series and captions: all of a few, or a typical, the largest and the gappiest."""
    fills = result.fills[index]
    readings = result.plan.roles.values[index]
    tracks = [t for t in result.plan.timeline.tracks if not np.isnan(fills[t.rows]).all()]
    if len(tracks) <= 4:
        return [(track, "") for track in tracks]
    shares = np.array([np.mean(~np.isnan(fills[track.rows])) for track in tracks])
    sizes = np.array([np.nansum(np.abs(readings[track.rows])) for track in tracks])
    ranks = np.argsort(np.argsort([shares, sizes], axis=1), axis=1)
    distance_from_middle = np.abs(ranks - len(tracks) / 2).sum(axis=0)
    reasons = {
        "typical in size and in its share of fills": distance_from_middle.argmin(),
        "the largest": sizes.argmax(),
        "the highest share of fills": shares.argmax(),
    }
    chosen: dict[int, str] = {}
    for reason, number in reasons.items():
        chosen.setdefault(int(number), f": {reason}, of {len(tracks):,} series with fills")
    return [(tracks[number], reason) for number, reason in chosen.items()]


def _method_section(result: FilledTable) -> list[str]:
    """Returns how the fills and their errors were computed, and the summary's notes."""
    settings = result.plan.settings
    source = "earlier readings only" if settings.past_only else "the readings on both sides of it"
    baselines = (
        "repeating the last value or the last cycle"
        if settings.past_only
        else "a straight line, and of the average seasonal profile with a line through the rest"
    )
    method = (
        f"Each gap was filled by tsjax from {source}, from the data's cycles and from the other "
        "columns and series. A fill is the expected value, or the likeliest one where an average "
        "would be impossible. Fills are smoother than real readings.",
        "To measure the error, real readings were hidden in gaps like the real ones, and filled by "
        f"a model that had not seen them. Beside that error stand those of {baselines}. The "
        f"interval should hold {settings.level:.0%} of true values, and the tables say how many it "
        "did. The test assumes that gaps resemble the rest: if a sensor fails whenever it is hot, "
        "the real error is larger.",
    )
    notes = [*summary.time_notes(result), *summary.model_notes(result, advice=False)]
    notes += [*summary.untested_notes(result), *summary.unfilled_notes(result)]
    items = "".join(f"<li>{_escape(note)}</li>" for note in notes)
    return ["<h2>Method</h2>", *map(_paragraph, method), f"<ul>{items}</ul>"]
