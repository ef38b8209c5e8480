"""The regression gate, which fails if the default imputer has become less accurate.

suites.py   The comparisons that it runs, each with the imputer's reference figures.
checks.py   How one figure is computed from the scores, and compared with its limits.
run.py      `run_gate` runs the comparisons, applies the checks and writes the report.
"""

from tsjax.studies.gate.run import Gate, run_gate

__all__ = ["Gate", "run_gate"]
