"""Rules that tie columns together, inferred from the rows in which those columns were all read.

switches   A flag turns a column off, so its gaps are 0 there.
sums       Parts add up to a total.
orders     One column never exceeds another.
cells      The fills and their bounds, which sums and orders adjust in place.

Each rule has `violated`, which gives the rows that break it, and `describe`, for the summary.
"""

from tsjax.tables.columns.relations.orders import Order
from tsjax.tables.columns.relations.sums import Sum
from tsjax.tables.columns.relations.switches import Switch

type Relation = Sum | Order | Switch
