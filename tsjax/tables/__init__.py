"""Filling a user's table. It goes through these in order, as `pipeline.fill_table` shows:

api          `tsjax.fill` and `tsjax.fill_details`. `settings` has their options.
formats/     A file or a container becomes a `table.Table`. At the end, it takes the fills back.
time/        The rows become series on even grids.
columns/     Each column gets a role and a kind, and relations to the others.
fill/        The imputer is fitted and run, and its posterior becomes fills, intervals and draws.
check/       Readings are hidden and filled, to measure the error.
result       `FilledTable` holds all of that, in the rows and columns of the table.
report/      The result is put in words and pictures.

`partitioned` sends a table that is too large for memory the same way, a batch of series at a time.
"""
