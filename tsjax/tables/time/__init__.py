"""The time axis of a table. `timeline.make_timeline` goes through these in order:

across     a table with time across its columns is reshaped to have time down its rows
dates      the text of a date or of a time of day is parsed
fields     the columns that tell the time are found and combined
clock      each row's time becomes one number, its tick
ids        the rows are grouped into series
paces      each series gets its step, such as an hour
grid       each series is placed on a grid of that step
series     the grid gets the readings, as the imputer needs them
gaps       runs of missing readings are found
"""
