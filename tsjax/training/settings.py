"""How to train, and the optimiser that this comes to."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import optax

from tsjax import _devices
from tsjax.errors import InputError

OPTIMIZERS = {"adam": optax.adam, "sgd": optax.sgd, "rmsprop": optax.rmsprop, "lion": optax.lion}
SCHEDULES = ("plateau", "cosine", "constant")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """How to train. The defaults are the paper's.

    Attributes:
        epochs: The most passes over the examples; None leaves the limit to `steps`.
        steps: The most steps; None leaves the limit to `epochs`.
        batch_size: Examples per step. Those left over in an epoch sit it out.
        optimizer: "adam", "sgd", "rmsprop" or "lion"; a function from the learning rate to an optax
            optimiser, such as `optax.adabelief`; or a finished optimiser, which keeps its own rate.
        learning_rate: The first rate under "plateau", the peak under "cosine".
        schedule: What multiplies the optimiser's steps. "plateau" divides them by ten after
            `patience` epochs without progress and stops at the third cut. "cosine" warms up, then
            decays to zero at the last step. "constant" leaves them alone.
        patience: The epochs without progress after which "plateau" cuts the rate.
        patience_in_steps: Count `patience` in steps, the paper's other possible meaning.
        warmup: The share of the steps over which "cosine" climbs to its peak.
        weight_decay: Decoupled, as in AdamW.
        clip: The largest global norm of a gradient, or None.
        fused: Whether a call takes a whole epoch of every run. None means yes, except on a CPU.
    """

    epochs: int | None = 200
    steps: int | None = None
    batch_size: int = 20
    optimizer: str | Callable[[float], Any] | optax.GradientTransformation = "adam"
    learning_rate: float = 0.01
    schedule: str = "plateau"
    patience: int = 10
    patience_in_steps: bool = False
    warmup: float = 0.05
    weight_decay: float = 0.0
    clip: float | None = None
    fused: bool | None = None

    def __post_init__(self) -> None:
        for name, choices in (("schedule", SCHEDULES), ("optimizer", OPTIMIZERS)):
            choice = getattr(self, name)
            if isinstance(choice, str) and choice not in choices:
                raise InputError(f"Unknown {name} {choice!r}. Choose from {', '.join(choices)}.")
        if self.epochs is None and self.steps is None:
            raise InputError("Training needs a limit. Give epochs or steps.")
        for name in ("epochs", "steps", "batch_size", "learning_rate", "patience"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise InputError(f"{name} must be above 0, not {value}.")

    @property
    def fuses(self) -> bool:
        """What `fused` comes to on this device."""
        return _devices.accelerated() if self.fused is None else self.fused


@functools.cache
def make_optimizer(settings: Training, steps: int, steps_per_epoch: int) -> Any:
    """Returns the settings as one optax chain.

    Cached, so that equal settings share a compilation.
    """
    choice: Any = settings.optimizer
    choice = OPTIMIZERS[choice] if isinstance(choice, str) else choice
    parts = [] if settings.clip is None else [optax.clip_by_global_norm(settings.clip)]
    parts.append(choice(settings.learning_rate) if callable(choice) else choice)
    if settings.weight_decay:
        parts.append(optax.add_decayed_weights(-settings.learning_rate * settings.weight_decay))
    # The schedule comes last, as Adam would normalise an earlier scale away.
    if settings.schedule == "cosine":
        cosine = optax.warmup_cosine_decay_schedule(0.0, 1.0, int(settings.warmup * steps), steps)
        parts.append(optax.scale_by_schedule(cosine))
    if settings.schedule == "plateau":
        per_check = 1 if settings.patience_in_steps else steps_per_epoch
        plateau = optax.contrib.reduce_on_plateau
        parts.append(plateau(patience=settings.patience, accumulation_size=per_check))
    return optax.chain(*parts)


def plateau_scale(settings: Training, state: Any) -> Any:
    """Returns the factor that the plateau's cuts have reached, in a state of `make_optimizer`."""
    return state[-1].scale if settings.schedule == "plateau" else 1.0
