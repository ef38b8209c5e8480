"""The choices that make up an autoencoder, from the paper's to the improved one."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import optax

from tsjax import gaps
from tsjax._devices import QUICK_COMPILATION
from tsjax._sharding import with_any_sharding
from tsjax.errors import InputError, look_up
from tsjax.networks.autoencoders import ConvDAE, DenseDAE
from tsjax.networks.calling import NNX, Linen, as_network
from tsjax.training import Training

from .representations import REPRESENTATIONS, Representation, stack

NETWORKS = {"paper": ConvDAE(), "conv": ConvDAE(), "skips": ConvDAE(skips=True)}
LOSSES = {
    "mse": optax.squared_error,
    "mae": lambda restored, clean: abs(restored - clean),
    "huber": lambda restored, clean: optax.huber_loss(restored, clean, delta=0.1),
}
DTYPES = {"float32": None, "bfloat16": "bfloat16", "float16": "float16"}  # None is Flax's default.
LARGEST_SIZE = 512


@dataclasses.dataclass(frozen=True, kw_only=True)
class Autoencoder:
    """A denoising autoencoder and the gaps that it learns to fill. The defaults are the paper's.

    Attributes:
        rep: A name in `REPRESENTATIONS`, such as "gasf", "gadf", "rp", "mtf" or "raw"; images
            joined as in "rp+gasf"; or a `Representation`.
        size: The side of an image, a multiple of 4 or, with `depth`, of 2 to that power.
        dimension: The dimension of a recurrence plot's delay vectors.
        delay: The steps between a delay vector's coordinates.
        bins: The bins of a Markov transition field.
        pattern: The name of a pattern in `tsjax.gaps`, or a function like those.
        rate: The share of each series that is hidden.
        network: "paper" (convolutional, but dense for "raw"), "conv", "skips", or your own: a
            Linen module, an NNX module, or a function from `nnx.Rngs` to an NNX module.
        width: The channels of a built-in network's first layer, which each later one doubles, or
            the units of each dense layer. None means the paper's 16, or 128.
        depth: A built-in encoder's layers. None means the paper's 2, or 1 if it is dense.
        dtype: What a built-in network computes in: "float32", "bfloat16" or "float16".
        variance: Give a built-in network a head for the variance of its errors, and so intervals.
        loss: "mse", "mae", "huber", or a function of `(restored, clean)` that gives a cost for
            each cell or one for the batch. A parameter `hidden` gets the share of each cell
            that depends on a gap, and one named `variance` gets what the head for that gives.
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
        multichannel: Fill the channels of `(series, channel, time)` together, not each alone.
    """

    rep: str | Representation = "gasf"
    size: int = 64
    dimension: int = 3
    delay: int = 10
    bins: int = 8
    pattern: str | gaps.Pattern = "scattered"
    rate: float = 0.2
    network: str | Any = "paper"
    width: int | None = None
    depth: int | None = None
    dtype: str = "float32"
    variance: bool = False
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
    multichannel: bool = False

    def __post_init__(self) -> None:
        for name in ("size", "dimension", "delay", "width", "depth"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1, not {getattr(self, name)}.")
        if not 0 < self.rate < 1:
            raise InputError(f"rate must lie between 0 and 1, such as 0.2, not {self.rate}.")
        # An unknown name is refused here.
        _ = self.representation, self.hide, self.cost, self.network_for(1)
        multiple = 2 ** (self.depth or 2)
        if not self.dense and (self.size % multiple or self.size > LARGEST_SIZE):
            raise InputError(
                f"size must be a multiple of {multiple} up to {LARGEST_SIZE}, not {self.size}."
            )

    @functools.cached_property
    def representation(self) -> Representation:
        """What `rep` names."""
        if not isinstance(self.rep, str):
            return self.rep
        parts = [look_up("representation", name, REPRESENTATIONS) for name in self.rep.split("+")]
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
    def reads_on_device(self) -> bool:
        """Whether the way back to a series can be compiled."""
        return self.reads_rows or self.representation.jittable

    @property
    def hide(self) -> gaps.Pattern:
        """What `pattern` names."""
        return look_up("gap pattern", self.pattern, gaps.PATTERNS)

    @property
    def dense(self) -> bool:
        """Whether this is the paper's baseline on the raw series."""
        return self.rep == "raw" and self.network == "paper"

    def network_for(self, layers: int) -> Linen | NNX:
        """Returns what `network` names, for images of so many layers."""
        if not isinstance(self.network, str):
            return as_network(self.network)
        dtype = look_up("dtype", self.dtype, DTYPES)
        outputs = 2 * layers if self.variance else layers
        if self.dense:
            widths = (self.width or 128,) * (self.depth or 1)
            bounded = 0 if self.residual else layers
            return Linen(DenseDAE(widths, bounded=bounded, outputs=outputs, dtype=dtype))
        widths = tuple((self.width or 16) * 2**level for level in range(self.depth or 2))
        network = look_up("network", self.network, NETWORKS)
        return Linen(network.clone(widths=widths, outputs=outputs, dtype=dtype))

    @property
    def embedding_span(self) -> int:
        """How many more points a series has than its full image has rows."""
        return (self.dimension - 1) * self.delay if any(self.representation.embeddings) else 0

    @property
    def tile_width(self) -> int:
        """The points in a tile."""
        return self.size + self.embedding_span

    @property
    def unused(self) -> dict[str, str]:
        """The settings that the others leave with nothing to do, each with the reason."""
        reasons = {} if self.tiles else {"spread": "needs tiles=True"}
        if not isinstance(self.network, str):
            built_in = ("width", "depth", "dtype", "variance")
            reasons |= dict.fromkeys(built_in, "is a setting of the built-in networks")
        if self.dense and not self.tiles:
            reasons["size"] = "is the series' length for the dense network"
        if self.dimension == 1 and any(self.representation.embeddings):
            reasons["delay"] = "needs a dimension above 1"
        reasons |= dict.fromkeys(self.representation.ignores, "belongs to another representation")
        return reasons

    @functools.cached_property
    def traced(self) -> Autoencoder:
        """What compiled code depends on, so that a sweep over the other settings compiles once."""
        network = self.network if isinstance(self.network, str) else as_network(self.network)
        return dataclasses.replace(
            self, network=network, pattern="scattered", rate=0.2, training=Training()
        )


@functools.cache
def compiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Jits `kernel(*arrays, settings, **sizes)`, whose settings and keywords are static."""

    def traced(arrays: Any, settings: Autoencoder, sizes: Any) -> Any:
        return with_any_sharding(lambda *given: kernel(*given, settings, **dict(sizes)))(*arrays)

    traced.__name__ = kernel.__name__  # For profiles.
    jitted = jax.jit(traced, static_argnums=(1, 2), compiler_options=QUICK_COMPILATION)

    @functools.wraps(kernel)
    def call(*args: Any, **sizes: int) -> Any:
        return jitted(args[:-1], args[-1].traced, tuple(sizes.items()))

    return call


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
    "multichannel": True,
}
"""`Autoencoder(rep=..., **IMPROVEMENTS)` is the best version, when trained on the target set."""
