"""Labelled collections of series: the UCR and UEA archives, and generated stand-ins."""

from tsjax.datasets.archive import read_archive
from tsjax.datasets.dataset import Dataset
from tsjax.datasets.generated import generate
from tsjax.datasets.loading import PAPER_SETS, load, select
from tsjax.datasets.own import from_arrays

__all__ = ["PAPER_SETS", "Dataset", "from_arrays", "generate", "load", "read_archive", "select"]
