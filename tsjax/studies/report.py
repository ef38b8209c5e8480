"""What an experiment returns, and how it is printed and saved."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import tsjax
from tsjax._system.commands import describe_device
from tsjax._system.files import written_whole
from tsjax.studies.cache import describe
from tsjax.studies.scores import Outcome, save_fills

_PACKAGES = ("tsjax", "jax", "jaxlib", "flax", "optax", "numpy")


@dataclasses.dataclass(frozen=True)
class Report:
    """Text to read, one tidy table of every score, the settings, figures, and any kept fills."""

    text: str
    results: pd.DataFrame
    settings: Mapping[str, Any]
    figures: Mapping[str, Figure] = dataclasses.field(default_factory=dict)
    fills: Sequence[Outcome] = dataclasses.field(default=(), kw_only=True)
    latex: str | None = dataclasses.field(default=None, kw_only=True)  # Its main table.
    models: Mapping[str, Any] = dataclasses.field(default_factory=dict, kw_only=True)
    failed: bool = dataclasses.field(default=False, kw_only=True)  # Its script then exits with 1.

    def __str__(self) -> str:
        return self.text

    def write(self, out_dir: str | os.PathLike[str]) -> None:
        """Writes results.csv, report.md, settings.json and the rest: all of them, or none."""
        folder = Path(out_dir)
        folder.mkdir(parents=True, exist_ok=True)
        machine = {"device": describe_device(), "python": platform.python_version()}
        machine |= {name: importlib.metadata.version(name) for name in _PACKAGES}
        with contextlib.ExitStack() as stack:

            def scratch(name: str) -> Path:
                return stack.enter_context(written_whole(folder / name))

            self.results.map(_without_formula).to_csv(scratch("results.csv"), index=False)
            scratch("report.md").write_text(self.text + "\n", encoding="utf-8")
            # An earlier run may have left other files in the folder.
            files = {"figures": list(self.figures), "models": list(self.models)}
            settings = {**describe(self.settings), "written": files, "versions": machine}
            scratch("settings.json").write_text(json.dumps(settings, indent=2) + "\n")
            for name, figure in self.figures.items():
                figure.savefig(scratch(f"{name}.png"), dpi=80)
                with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse Type 3.
                    figure.savefig(scratch(f"{name}.pdf"))
            for name, model in self.models.items():
                tsjax.save(model, scratch(f"{name}.safetensors"))
            if self.latex:
                scratch("table.tex").write_text(self.latex, encoding="utf-8")
            if self.fills:
                save_fills(scratch("fills.npz"), self.fills)


def _without_formula(cell: Any) -> Any:
    """Keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def means(results: pd.DataFrame, value: str, rows: Any, columns: Any) -> pd.DataFrame:
    """Returns the mean of `value` over runs, with rows and columns in their order of appearance.

    A run that failed makes its mean NaN: the others alone would flatter the method.
    """
    return results.pivot_table(value, rows, columns, lambda x: x.mean(skipna=False), sort=False)


def geometric_mean(values: Any, *, skipna: bool = False) -> Any:
    """Returns the geometric mean of a Series, or of each column of a DataFrame."""
    with np.errstate(divide="ignore"):
        return np.exp(np.log(values).mean(skipna=skipna))


def with_spread(
    results: pd.DataFrame, value: str, rows: Any, columns: Any, *, style: str = "#.3g"
) -> pd.DataFrame:
    """Returns `means` as text, with the standard deviation over runs where there are several."""

    def summary(runs: pd.Series) -> str:
        spread = f" ± {runs.std():{style.replace('.3g', '.2g')}}" if len(runs) > 1 else ""
        return f"{runs.mean(skipna=False):{style}}{spread}"

    return results.pivot_table(value, rows, columns, summary, sort=False).fillna("")


def markdown(table: pd.DataFrame) -> str:
    """Returns a Markdown table that also lines up as plain text."""
    table = table.reset_index()
    columns = [[str(name), *map(str, table[name])] for name in table.columns]
    widths = [max(map(len, column)) for column in columns]
    lines = [
        list(map(str.ljust, cells, widths, strict=True)) for cells in zip(*columns, strict=True)
    ]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
