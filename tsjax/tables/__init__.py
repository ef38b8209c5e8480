"""Filling a user's table. It goes through these in order:

api          `tsjax.fill` and `tsjax.fill_details`. `settings` has their options.
formats/     A file or a container becomes a `table.Table`. `numbers` reads numbers from its text.
pipeline     `fill_table` runs the next four. Start here.
plan         What is decided before the imputer runs, in two steps:
  time/        The rows become series on even grids.
  columns/     Each column gets a role. Its kinds and relations are found later, during the fit.
fill/        The imputer is fitted and run, and its posterior becomes fills, intervals and draws.
check/       Readings are hidden and filled, to measure the error.
result       `FilledTable` holds all of that, in the rows and columns of the table.
report/      The result is put in words and pictures, and formats/ takes the fills back.

`partitioned` sends a table that is too large for memory the same way, a batch of series at a time.

One series has three forms on its way to the imputer:

Track        Which of the table's rows it has, and their times. It holds no readings (time/grid.py).
Series       Its readings at each *point*: a row, an absent row, or a row that a saved model has
             kept. Points need not be evenly spaced (time/series.py).
Recording    Its channels on an even grid, one recording for each piece between long breaks. This
             is all that the imputer sees (imputers/default/panel.py).

A column has two positions. The first is in the user's table: it is called `table_index`, or `index`
in files that know no other. The second, `column`, is among the columns that the model gets, which
leave out times, ids and text. Both count from 0, and `Plan.model_columns` maps one to the other.
"""
