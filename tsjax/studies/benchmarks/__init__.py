"""Comparing imputers on fixed tests. The data goes through these files in order:

    ../cases/       The tests: what an imputer learns from, and which cells are hidden.
    peers/          The competing imputers.
    comparison.py   `run_comparison` scores the chosen methods on the cases of one test.
    stored.py       Adds the scores of slow peers from an earlier run.
    records.py      Adds the scores that papers report.
    summary.py      Turns the scores into tables, with the gain over the best peer.
    tradeoff.py     Plots error against time.

The regression gate, `tsjax.studies.gate`, runs many comparisons. `suites.py` lists them with the
limits that their scores must keep, and `checks.py` computes the figures that the limits apply to.
"""
