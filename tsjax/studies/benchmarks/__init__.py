"""Comparing imputers on fixed tests. `run_comparison`, in comparison.py, uses these in order:

cases/          The tests: what an imputer learns from, and which cells are hidden.
peers/          The competing imputers.
stored.py       Adds the scores of slow peers from an earlier run.
records.py      Adds the scores that papers report.
summary.py      Turns the scores into tables, with the gain over the best peer.
tradeoff.py     Plots error against time.

table_features.py stands apart. It measures what `tsjax.fill` offers besides its fills.
"""
