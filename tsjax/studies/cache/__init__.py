"""Resuming. A piece of work is reused only if its inputs and all the code around it are the same.

`values.py` tells inputs apart, `sources.py` tells code apart, and `cells.py` keeps the results.
"""

from tsjax.studies.cache.cells import Cell, Folder, Rows

__all__ = ["Cell", "Folder", "Rows"]
