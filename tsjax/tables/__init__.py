"""Filling a user's table. `estimate.fill_table` shows the way that one goes:

formats/     a file or a container becomes a `Table`, and at the end takes the fills back
time/        its rows become series on even grids
columns/     each column gets a role and a kind, and the columns their sums and orders
learning     the imputer is fitted, which gives a `TableModel`
completion   the imputer's beliefs become fills, intervals and draws that the columns allow
check        readings are hidden and filled, to measure the error
report/      all this is told in words and pictures
"""
