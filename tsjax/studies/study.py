"""What every experiment is told: which data, which autoencoder, how many runs."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from tsjax import gaps
from tsjax.datasets import Dataset
from tsjax.errors import InputError
from tsjax.imputers.autoencoder import IMPROVEMENTS, Autoencoder
from tsjax.studies.names import label
from tsjax.studies.scores import Metrics, named_metrics

type Sets = Sequence[str | Dataset] | Mapping[str, tuple[Any, Any]] | str | Dataset | None

NESTED = {"autoencoder", "training"}
"""The fields that hold settings of their own."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Study:
    """The settings of an experiment. The defaults are the paper's, but for one run.

    Attributes:
        datasets: Names of archive sets or `Dataset`s, or your own arrays as a dict from a name
            to `(train, test)`. None means the paper's seven.
        data_dir: Where to look for the sets first. None means the folder in TSJAX_DATA.
        train_set: The set whose TRAIN split the autoencoder learns from, or "own" for each set's
            own. None means ECG200, as in the paper, if any archive set is scored and ECG200 can be
            had, and "own" otherwise.
        validation: The share of TRAIN to hold out, for a validation loss.
        test_series: Score at most this many evenly spaced series of each TEST split.
        runs: How many times to repeat. Run r takes its weights and its gaps from `seed + r`.
        seed: The first run's seed.
        autoencoder: The method, and the gaps that it is trained on.
        test_pattern: The pattern of the gaps that are scored. None means the autoencoder's.
        test_rate: The share of each series to hide for scoring. None means the autoencoder's.
        metrics: More columns: names such as "mae", or functions of `(filled, truth)`.
        keep_fills: Keep every fill in the report, for `score_fills`.
    """

    datasets: Sets = None
    data_dir: str | None = None
    train_set: str | None = None
    validation: float = 0.0
    test_series: int | None = None
    runs: int = 1
    seed: int = 0
    autoencoder: Autoencoder = dataclasses.field(default_factory=Autoencoder)
    test_pattern: str | gaps.Pattern | None = None
    test_rate: float | None = None
    metrics: Metrics = ()
    keep_fills: bool = False

    def __post_init__(self) -> None:
        for name in ("runs", "test_series"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1, not {getattr(self, name)}.")
        if not 0 <= self.validation < 1:
            raise InputError(f"validation must be a share, such as 0.2, not {self.validation}.")
        if not 0 <= self.seed < 2**31 - self.runs:
            raise InputError(f"seed must lie between 0 and two billion, not {self.seed}.")
        _ = self.tested, named_metrics(self.metrics)  # What is unknown is refused here.

    @property
    def tested(self) -> Autoencoder:
        """The autoencoder's settings, with the gaps that are scored in place of its own."""
        own = self.autoencoder
        rate = own.rate if self.test_rate is None else self.test_rate
        return dataclasses.replace(own, pattern=self.test_pattern or own.pattern, rate=rate)

    @property
    def seeds(self) -> range:
        """The seed of each run."""
        return range(self.seed, self.seed + self.runs)


def flatten(settings: Any) -> dict[str, Any]:
    """Returns every setting that `vary` can change, with its value."""
    values = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    for part in NESTED & values.keys():
        values |= flatten(values[part])
    return values


def vary[Settings](settings: Settings, **changes: Any) -> Settings:
    """Like `dataclasses.replace`, but it reaches the autoencoder's and its training's fields too.

    >>> vary(Study(), rate=0.5, epochs=10).autoencoder.training.epochs
    10
    """
    known = flatten(settings)
    if unknown := changes.keys() - known.keys():
        raise InputError(f"Unknown setting {min(unknown)!r}. Choose from {', '.join(known)}.")
    fields = {field.name for field in dataclasses.fields(settings)}  # type: ignore[arg-type]
    own = {name: changes.pop(name) for name in fields & changes.keys()}
    for part in NESTED & fields:
        own[part] = vary(own.get(part, known[part]), **changes)
    return dataclasses.replace(settings, **own)  # type: ignore[type-var]


def improved(study: Study) -> Study:
    """Returns the study with the best version of its autoencoder in place of the paper's."""
    return vary(study, train_set="own", **IMPROVEMENTS)


def and_with_block_gaps(study: Study) -> list[Study]:
    """Returns the study and, unless it already scores block gaps, the same study with those."""
    if study.tested.pattern == "block":
        return [study]
    return [study, vary(study, pattern="block", test_pattern=None)]


def describe_gaps(settings: Autoencoder) -> str:
    """Returns a phrase such as "20% hidden, scattered"."""
    return f"{settings.rate:.0%} hidden, {label(settings.pattern)}"
