"""The HTML report: one file, with its pictures inside and no scripts."""

import base64
import html
import io

import numpy as np

from tsjax.tables.report import listings, summary
from tsjax.tables.report.listings import Rows
from tsjax.tables.report.pictures import draw_series
from tsjax.tables.report.wording import counted, local_ticks, moments, percent, printable
from tsjax.tables.result import FilledTable
from tsjax.tables.time.grid import Track

_MOST_PICTURES = 40
_SHOWN_ROWS = 12  # Of a long list. The rest fold away.
_WORDS = {"Column", "Columns", "Series", "Kind", "Status", "From", "To", "Time", "Place", "Gaps of"}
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


def _text(text: str) -> str:
    return html.escape(printable(text))


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{_text(text)}</p>'


def _table(rows: Rows) -> str:
    styles = [' class="words"' * (heading in _WORDS) for heading in rows[0]]

    def line(row: tuple[str, ...], tag: str) -> str:
        pairs = zip(row, styles, strict=True)
        return (
            f"<tr>{''.join(f'<{tag}{style}>{_text(cell)}</{tag}>' for cell, style in pairs)}</tr>"
        )

    lines = [line(rows[0], "th"), *(line(row, "td") for row in rows[1:])]
    return '<div class="table"><table>' + "\n".join(lines) + "</table></div>"


def _folded(rows: Rows, noun: str, shown: int = _SHOWN_ROWS) -> str:
    """The first rows of a list, and the rest behind a click."""
    head, rest = rows[: shown + 1], rows[shown + 1 :]
    if len(rest) < 4:
        return _table(rows)
    label = f"{len(rest):,} {'more ' * (shown > 0)}{noun}"
    folded = f"<details><summary>{label}</summary>{_table([rows[0], *rest])}</details>"
    return _table(head) * (shown > 0) + folded


def render_report(result: FilledTable, *, title: str) -> bytes:
    parts = [_HEAD, f"<title>{_text(title)}</title>", f"<h1>{_text(title)}</h1>"]
    parts += [*_opening(result), *_gaps(result)]
    if len(totals := listings.totals(result)) > 1:
        note = "Before counts the readings alone. After adds the fills, as they were written."
        parts += ["<h2>Totals</h2>", _paragraph(note), _folded(totals, "columns", 25)]
    if count := sum(map(len, result.suspects.values())):
        note = (
            f"{counted(count, 'reading')} disagree{'s' * (count == 1)} with the readings "
            "nearby. Such readings are unchanged, and had little weight in the fills."
        )
        parts += ["<h2>Suspect readings</h2>", _paragraph(note)]
        parts.append(_folded(listings.suspects(result), "readings"))
    if result.fill_counts:
        parts += [*_columns(result), *_method(result)]
    return "\n".join([*parts, "</html>\n"]).encode()


def _opening(result: FilledTable) -> list[str]:
    plan = result.plan
    ticks, series = local_ticks(plan)[plan.rows], len(plan.timeline.tracks)
    first, last = moments(plan, np.array([ticks.min(), ticks.max()]))
    missing = sum(int(plan.fillable_rows(index).sum()) for index in plan.roles.targets)
    cells = len(plan.rows) * len(plan.roles.targets)
    extent = f"{series:,} series" if series > 1 else counted(len(plan.rows), "row")
    lead = (
        f"{extent} from {first} to {last}. {missing:,} of {cells:,} cells were missing "
        f"({percent(missing / max(cells, 1))}). {summary.headline(result)} No reading was changed."
    )
    overview = listings.overview(result)
    return [_paragraph(lead, "lead"), *[_folded(overview, "columns", 25)] * (len(overview) > 1)]


def _gaps(result: FilledTable) -> list[str]:
    rows, count = listings.gaps(result)
    cut = f" The longest {len(rows) - 1:,} are listed." if count >= len(rows) else ""
    note = f"{counted(count, 'gap')}{', longest first' * (count > 1)}.{cut}"
    return ["<h2>Gaps</h2>", _paragraph(note), _folded(rows, "gaps")] if count else []


def _columns(result: FilledTable) -> list[str]:
    parts = ["<h2>The fills, and how far to trust them</h2>"]
    parts.append(_paragraph(f"{summary.check_legend(result)} Lower is better."))
    shown = {index: _chosen_series(result, index) for index in result.fill_counts}
    most_first = sorted(shown, key=lambda index: -result.fill_counts[index])
    within = np.cumsum([len(shown[index]) for index in most_first]) <= _MOST_PICTURES
    drawn = set(np.array(most_first)[within].tolist())
    if not within.all():
        parts.append(_paragraph(f"The {len(drawn)} columns with the most fills are drawn."))
    for index in result.progress(shown, "report"):
        name = result.plan.table.columns[index].name
        parts += [f"<h3>{_text(name)}</h3>", _table(listings.errors(result, index))]
        for track, why in shown[index] if index in drawn else ():
            picture = io.BytesIO()
            draw_series(result, index, track).savefig(picture, format="png")
            source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
            caption = f"<figcaption><b>{_text(track.name)}</b>{why}</figcaption>" * bool(track.name)
            image = f'<img alt="Readings and fills of {_text(name)}" src="{source}">'
            parts.append(f"<figure>{caption}{image}</figure>")
        if labels := result.plan.roles.labels.get(index):
            key = ", ".join(f"{place} is {label}" for place, label in enumerate(labels))
            parts.append(_paragraph(f"In the picture, {key}.", "small"))
        if len(result.plan.timeline.tracks) > 1:
            rows = listings.by_series(result, index)[: 5 * listings.MOST_ROWS]
            parts.append(_folded(rows, "series, with their totals", 0))
    return parts


def _chosen_series(result: FilledTable, index: int) -> list[tuple[Track, str]]:
    """All of a few. Of many, a typical one, the largest and the worst, each with its reason."""
    fills, readings = result.fills[index], result.plan.roles.values[index]
    tracks = [t for t in result.plan.timeline.tracks if not np.isnan(fills[t.rows]).all()]
    if len(tracks) <= 4:
        return [(track, "") for track in tracks]
    shares = np.array([np.mean(~np.isnan(fills[track.rows])) for track in tracks])
    sizes = np.array([np.nansum(np.abs(readings[track.rows])) for track in tracks])
    ranks = np.argsort(np.argsort([shares, sizes], axis=1), axis=1)
    reasons = {
        "typical in size and in its share of fills": np.abs(ranks - len(tracks) / 2)
        .sum(axis=0)
        .argmin(),
        "the largest": sizes.argmax(),
        "the highest share of fills": shares.argmax(),
    }
    chosen: dict[int, str] = {}
    for reason, place in reasons.items():
        chosen.setdefault(int(place), f": {reason}, of {len(tracks):,} series with fills")
    return [(tracks[place], reason) for place, reason in chosen.items()]


def _method(result: FilledTable) -> list[str]:
    settings = result.plan.settings
    source = "earlier readings only" if settings.past_only else "the readings on both sides of it"
    rivals = (
        "repeating the last value or the last cycle"
        if settings.past_only
        else "a straight line, and of the average seasonal profile with a line through the rest"
    )
    method = (
        f"Each gap was filled by tsjax from {source}, from the data's cycles and from the other "
        "columns and series. A fill is the expected value, or the likeliest one where an average "
        "would be impossible. Fills are smoother than real readings.",
        "To measure the error, real readings were hidden in gaps like the real ones, and filled by "
        f"a model that had not seen them. Beside that error stand those of {rivals}. The interval "
        f"should hold {settings.level:.0%} of true values, and the tables say how many it did. The "
        "test assumes that gaps resemble the rest: if a sensor fails whenever it is hot, the real "
        "error is larger.",
    )
    notes = [*summary.time_notes(result), *summary.model_notes(result, advice=False)]
    notes += [*summary.untested_notes(result), *summary.unfilled_notes(result)]
    items = "".join(f"<li>{_text(note)}</li>" for note in notes)
    return ["<h2>Method</h2>", *map(_paragraph, method), f"<ul>{items}</ul>"]
