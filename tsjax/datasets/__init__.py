"""Labelled collections of series, and the data of the imputation benchmarks.

A UCR or UEA set goes through these files in order:

    loading.py      `load` and `select` look for it in the user's folder and in the cache.
    mirrors.py      If it is in neither, lists the addresses that have it.
    download.py     Downloads it from the first address that works, and caches it.
    splits.py       Finds its TRAIN and TEST files in the folder or zip.
    archive.py      Parses each file, with arff.py and timestamps.py for those formats.
    dataset.py      The result, a `Dataset`. `from_arrays` makes one of the user's own arrays.

generated.py makes a synthetic `Dataset`. published.py reads the benchmarks' data, which also comes
through download.py.
"""

from tsjax.datasets.archive import read_archive
from tsjax.datasets.dataset import Dataset, from_arrays
from tsjax.datasets.generated import generate
from tsjax.datasets.loading import PAPER_SETS, load, select

__all__ = ["PAPER_SETS", "Dataset", "from_arrays", "generate", "load", "read_archive", "select"]
