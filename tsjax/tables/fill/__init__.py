"""From a table's `Plan` to the fills of each of its series. In order:

selection        Which gaps to fill, and why the others stay.
encoding         A series' columns become channels for the imputer.
fitting          The imputer is fitted to them, which gives a `model.TableModel`.
inference        The imputer is run on each series. `past_only` does so without looking ahead.
point_posterior  Its posterior is moved from the grid to the series' own times.
decoding         The channels become the columns' fills, intervals and draws.
constraints      These are bounded, rounded, and made to obey the relations between columns.

A `column` is a position among the model's columns, and a `table_index` one in the user's table.
"""
