"""When each row was: dates, the clock, the series of a table, and their even grids."""
