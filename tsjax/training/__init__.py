"""The one training loop: any network, any number of seeds, any number of devices."""

from .loop import Epoch, Examples, Trained, train, train_runs
from .settings import Training
from .steps import Loss, Params, Variables

__all__ = [
    "Epoch",
    "Examples",
    "Loss",
    "Params",
    "Trained",
    "Training",
    "Variables",
    "train",
    "train_runs",
]
