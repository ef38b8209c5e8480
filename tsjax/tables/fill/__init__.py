"""From a table to the fills of each of its series. In order:

plan             Its series, the role of each column, and the gaps.
selection        Which gaps to fill, and why the others stay.
encoding         A series' columns become channels for the imputer.
fitting          The imputer is fitted to them, which gives a `model.TableModel`.
inference        The imputer is run on each series. `past_only` does so without looking ahead.
point_posterior  Its posterior is moved from the grid to the series' own times.
decoding         The channels become the columns' fills, intervals and draws.
constraints      These are bounded, rounded, and made to obey the relations between columns.

An `index` is a column's position in the user's table. A `column` is its position among those that
the model gets, which leave out times, ids and text.
"""
