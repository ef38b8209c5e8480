"""The one training loop: any network, any number of seeds, any number of devices.

`settings` makes the optimiser, `examples` shuffles the data, `steps` takes the optax step, `loop`
runs the epochs, and `checkpoints` lets a stopped run go on.
"""

from .examples import Examples
from .loop import Epoch, Trained, train, train_runs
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
