"""The choices that make up an autoencoder, from the paper's to the improved one."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import optax

from tsjax import gaps
from tsjax.errors import InputError, look_up
from tsjax.networks.autoencoders import ConvDAE, DenseDAE
from tsjax.training import Training

from .representations import REPRESENTATIONS, Representation, stack

NETWORKS = {"paper": ConvDAE(), "conv": ConvDAE(), "skips": ConvDAE(skips=True)}
LOSSES = {
    "mse": optax.squared_error,
    "mae": lambda restored, clean: abs(restored - clean),
    "huber": lambda restored, clean: optax.huber_loss(restored, clean, delta=0.1),
}
LARGEST_SIZE = 512


@dataclasses.dataclass(frozen=True, kw_only=True)
class Autoencoder:
    """A denoising autoencoder and the gaps that it learns to fill. The defaults are the paper's.

    Attributes:
        rep: "gasf", "gadf", "rp", "mtf", "raw", images joined as in "rp+gasf", or a
            `Representation`.
        size: The side of an image, a multiple of 4.
        dimension: The dimension of a recurrence plot's delay vectors.
        delay: Their delay.
        bins: The bins of a Markov transition field.
        pattern: The name of a pattern in `tsjax.gaps`, or a function like those.
        rate: The share of each series that is hidden.
        network: "paper" (convolutional, but dense for "raw"), "conv", "skips", or a Linen module
            from `(batch, *space, channel)` to as many channels as the representation has. Dropout
            and batch normalisation, and an argument such as `train`, are switched for it.
        loss: "mse", "mae", "huber", or a function of `(restored, clean)` that gives a cost for
            each cell or one for the batch. If it has a parameter `hidden`, that gets the share
            of each cell that depends on a gap.
        training: The optimiser and its limits.
        interpolate: Draw straight lines across the gaps, rather than zeros, before imaging.
        mask: Add a channel that marks the hidden rows and columns.
        residual: Predict a change to the image, and score only pixels that a gap touches.
        tiles: Cut `size`-pixel tiles along the diagonal, rather than shrink the whole image.
        rows: Read each value from its whole row and column, by `read_rows`.
        series_loss: Score the hidden values that `rows` reads, rather than pixels.
        curvature: Add a channel that shows how smoothing would change the image, and predict in
            units of that change, which puts smooth and rough series on one footing.
        spread: Let a tile take every k-th point, so that it spans twice the longest gap.
    """

    rep: str | Representation = "gasf"
    size: int = 64
    dimension: int = 3
    delay: int = 10
    bins: int = 8
    pattern: str | gaps.Pattern = "scattered"
    rate: float = 0.2
    network: str | nn.Module = "paper"
    loss: str | Callable[..., Any] = "mse"
    training: Training = Training()  # noqa: RUF009 (it is frozen)
    interpolate: bool = False
    mask: bool = False
    residual: bool = False
    tiles: bool = False
    rows: bool = False
    series_loss: bool = False
    curvature: bool = False
    spread: bool = False

    def __post_init__(self) -> None:
        _ = self.representation, self.hide, self.cost  # An unknown name is refused here.
        try:
            hash(self.module(1))
        except TypeError:
            raise InputError("jit must hash the network. Give it tuples, not lists.") from None
        if not 0 < self.rate < 1:
            raise InputError(f"rate must lie between 0 and 1, such as 0.2, not {self.rate}.")
        if not self.dense and (self.size % 4 or not 4 <= self.size <= LARGEST_SIZE):
            raise InputError(f"size must be a multiple of 4 up to {LARGEST_SIZE}, not {self.size}.")
        if min(self.size, self.dimension, self.delay) < 1:
            raise InputError("size, dimension and delay must each be at least 1.")

    @property
    def representation(self) -> Representation:
        """What `rep` names."""
        names = self.rep.split("+") if isinstance(self.rep, str) else [self.rep]
        parts = [look_up("representation", name, REPRESENTATIONS) for name in names]
        return parts[0] if len(parts) == 1 else stack(*parts)

    @property
    def cost(self) -> Callable[..., Any]:
        """What `loss` names."""
        return look_up("loss", self.loss, LOSSES)

    @property
    def reads_rows(self) -> bool:
        """Whether series come back by `read_rows`, not by the representation's own inverse."""
        return self.rows or self.series_loss or self.representation.invert is None

    @property
    def hide(self) -> gaps.Pattern:
        """What `pattern` names."""
        return look_up("gap pattern", self.pattern, gaps.PATTERNS)

    @property
    def dense(self) -> bool:
        """Whether this is the paper's baseline on the raw series."""
        return self.rep == "raw" and self.network == "paper"

    def module(self, channels: int) -> nn.Module:
        """What `network` names, for a representation with so many channels."""
        if self.dense:
            return DenseDAE(bounded=not self.residual)
        network = look_up("network", self.network, NETWORKS)
        return network.clone(outputs=channels) if isinstance(self.network, str) else network

    @property
    def overhang(self) -> int:
        """How many more points a series has than its full image has rows."""
        return (self.dimension - 1) * self.delay * any(self.representation.embeddings)

    @property
    def traced(self) -> "Autoencoder":
        """Without what only the host reads, so that a sweep over those settings compiles once."""
        return dataclasses.replace(
            self,
            pattern="scattered",
            rate=0.2,
            training=Training(),
            interpolate=False,
            spread=False,
        )


IMPROVEMENTS: dict[str, Any] = {
    "training": Training(epochs=None, steps=800, batch_size=16, schedule="cosine"),
    "interpolate": True,
    "mask": True,
    "residual": True,
    "size": 24,
    "tiles": True,
    "rows": True,
    "dimension": 1,
    "series_loss": True,
    "network": "skips",
    "curvature": True,
    "spread": True,
}
"""`Autoencoder(rep=..., **IMPROVEMENTS)` is the best version, when trained on the target set."""
