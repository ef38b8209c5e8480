"""The fixed tests on which imputers are compared: what each learns from, and what is hidden.

collections.py   Short series: learn from a set's TRAIN split, and fill its TEST split.
tables.py        One table with gaps, and no training set.
published.py     The benchmarks of the papers on learned imputers.
ett.py           The ETT test of the Time-Series-Library.
"""
