"""The gate: every test of the default imputer, against its targets, in one run."""

from tsjax.studies.gate.run import Gate, run_gate

__all__ = ["Gate", "run_gate"]
