"""Finding when each row of a table was, and placing its series on even grids.

The data goes through these in order. `plan.make_plan` runs wide, timeline and gaps.

wide          Reshapes a table with time across its columns to have time down its rows.
timeline      Sorts the rows into series in time. Start here: `make_timeline` runs these four.
  clock         Gives each row one number for its time, its *tick*, from the columns found below.
  ids           Groups the rows into series, such as one for each station.
  frequency     Finds each series' sampling frequency, such as hourly.
  grid          Places each series' rows on a grid of that frequency, as a `Track`.
gaps          Finds the runs of missing readings. Later stages use it too.
series        Joins a track with its readings, for the imputer. `fill/encoding.py` runs it.

`clock` reads dates and times of day through these:

time_columns  Chooses the columns that tell the time, and combines what these three read.
  date_column   A whole date in one column, such as 2024-01-31 or 20240131.
  date_fields   A date that is split over columns, such as a year and a week.
  time_of_day   A time of day in its own columns: 18:00, 1800, an hour, or a period's number.
dates         Parses and spells the text of dates and times, for all of those.
"""
