"""Rules that tie columns together, inferred from the rows in which those columns were all read.

Each has `violated`, which gives the rows that break it, and `describe`, for the summary.
"""

from tsjax.tables.columns.relations.orders import Order
from tsjax.tables.columns.relations.sums import Sum
from tsjax.tables.columns.relations.switches import Switch

type Relation = Sum | Order | Switch
