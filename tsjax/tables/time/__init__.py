"""The time axis of a table. `timeline.make_timeline` goes through these in order:

across        a table with time across its columns is reshaped to have time down its rows
parts         the columns that tell the time are found and combined, from these three:
  date_column   a date in one column
  fields        a date in several, such as a year and a week
  time_of_day   18:00, 1800, an hour and a minute, or a period's number
dates         parses the text of dates and times for them
clock         each row's time becomes one number, its tick
ids           the rows are grouped into series
paces         each series gets its step, such as an hour
grid          each series is placed on a grid of that step
series        the grid gets the readings, as the imputer needs them
gaps          runs of missing readings are found
"""
