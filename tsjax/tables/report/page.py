"""The HTML report: one file, with its pictures inside and no scripts."""

import base64
import html
import io

from tsjax.progress import Progress, silent
from tsjax.tables.estimate import Outcome
from tsjax.tables.report import summary
from tsjax.tables.report.pictures import draw_column, shown_track

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2333; background: white;
       max-width: 1100px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #dde1e8 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
h2 { margin: 1.8em 0 0 } h2 + p { margin: .2em 0 } img { width: 100% } a { color: #1864ab }
</style>"""


def _text(text: str) -> str:
    return html.escape(summary.printable(text))


def render_report(outcome: Outcome, *, title: str, progress: Progress = silent) -> bytes:
    rows = summary.check_rows(outcome)
    notes = summary.time_notes(outcome) + summary.left_notes(outcome)
    parts = [_HEAD, f"<title>{_text(title)}</title>", f"<h1>{_text(title)}</h1>"]
    parts += [f"<p>{summary.headline(outcome)}</p>", "<ul>"]
    parts += [*(f"<li>{_text(note)}</li>" for note in notes), "</ul>"]
    if rows:
        parts += ["<table><tr>", *(f"<th>{name}</th>" for name in summary.CHECK_HEADINGS), "</tr>"]
        for index, (name, *cells) in rows.items():
            link = f'<a href="#column{index}">{_text(name)}</a>'
            parts += ["<tr>", *(f"<td>{cell}</td>" for cell in (link, *cells)), "</tr>"]
        parts += ["</table>", f"<p>{summary.CHECK_LEGEND}</p>"]
    parts += [_section(outcome, index, rows[index]) for index in progress(rows, "report")]
    return "\n".join([*parts, "</html>\n"]).encode()


def _section(outcome: Outcome, index: int, row: tuple[str, ...]) -> str:
    name, filled, error, linear_error, tested = row
    caption = f"{filled} filled."
    if outcome.columns[index].check.cells:
        caption += f" Error on {tested} hidden readings: tsjax {error}, linear {linear_error}."
    if outcome.plan.timeline.ids:
        caption += f" Shown: {shown_track(outcome, index).name}, the series with the most fills."
    picture = io.BytesIO()
    draw_column(outcome, index).savefig(picture, format="png")
    source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
    return (
        f'<h2 id="column{index}">{_text(name)}</h2>\n<p>{_text(caption)}</p>\n'
        f'<img alt="Readings and fills of {_text(name)}" src="{source}">'
    )
