"""What each column is, and what values it may take.

markers     Numbers such as -9999 that stand for no reading.
roles       Whether a column is filled, only learned from, or left alone.
specs       What the user and the file's format state about it.
kinds/      Whether it is an angle, a count and so on, which decides how it is modelled.
relations/  Sums, orders and switches between columns.
rounding    The decimals of its fills.
"""
