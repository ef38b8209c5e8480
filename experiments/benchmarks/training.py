"""Training steps, and the paper's ten runs, beside the same networks in PyTorch."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tsjax import training
from tsjax.classifiers.network import CrossEntropy
from tsjax.networks.autoencoders import ConvDAE
from tsjax.networks.calling import Linen
from tsjax.networks.classifiers import PaperCNN
from tsjax.training import steps
from tsjax.training.settings import make_optimizer

from .timing import Call, Case, Limit, optional

_BATCH, _CLASSES = 20, 10
_STEPS = 10  # In a row, as in training: PyTorch's threads spin after a call, and slow what follows.


def squared_error(variables: training.Variables, batch: Any, key: jax.Array) -> tuple[Any, Any]:
    """The loss of the paper's autoencoder."""
    return jnp.mean((Linen(ConvDAE()).apply(variables, batch[0]) - batch[1]) ** 2), {}


def _our_step(network: nn.Module, loss: training.Loss, batch: tuple[np.ndarray, ...]) -> Call:
    key, optimizer = jax.random.key(0), make_optimizer(training.Training(), 1000, 5)
    variables = Linen(network).initialize(key, batch[0].shape)
    state = steps.start(key, variables, optimizer=optimizer)

    def call() -> jax.Array:
        nonlocal state
        for _ in range(_STEPS):
            state, value = steps.step(state, batch, loss=loss, optimizer=optimizer)
        return value

    return call


def torch_dae(layers: Any) -> Any:
    """`ConvDAE` from `torch.nn`."""
    conv = functools.partial(layers.Conv2d, kernel_size=3, padding=1)
    return layers.Sequential(
        *(conv(1, 16), layers.ReLU(), layers.MaxPool2d(2)),
        *(conv(16, 32), layers.ReLU(), layers.MaxPool2d(2)),
        *(layers.Upsample(scale_factor=2), conv(32, 16), layers.ReLU()),
        *(layers.Upsample(scale_factor=2), conv(16, 1)),
    )


def _torch_cnn(space: tuple[int, ...], layers: Any) -> Any:
    conv, pool = (getattr(layers, f"{kind}{len(space)}d") for kind in ("Conv", "MaxPool"))
    features = 32 * (((space[0] - 4) // 2 - 4) // 2) ** len(space)
    return layers.Sequential(
        *(conv(1, 32, 5), layers.ReLU(), pool(2), layers.Dropout(0.25)),
        *(conv(32, 32, 5), layers.ReLU(), pool(2), layers.Dropout(0.25), layers.Flatten()),
        *(layers.Linear(features, 128), layers.ReLU(), layers.Dropout(0.5)),
        layers.Linear(128, _CLASSES),
    )


def _torch_step(
    torch: Any, build: Callable[[Any], Any], batch: tuple[np.ndarray, ...], mode: str
) -> Call:
    device = "cuda" if jax.default_backend() == "gpu" else "cpu"
    model = build(torch.nn).to(device)
    x, y = (torch.tensor(a.swapaxes(1, -1) if a.ndim > 1 else a, device=device) for a in batch)
    x = x.clone(memory_format=torch.contiguous_format)  # One channel would pass for either layout.
    if mode and x.ndim == 4:
        model, x = (part.to(memory_format=torch.channels_last) for part in (model, x))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=bool(mode) or None)
    model = torch.compile(model) if mode == "compiled" else model
    loss = torch.nn.MSELoss() if y.ndim > 1 else torch.nn.CrossEntropyLoss()

    def call() -> float:
        for _ in range(_STEPS):
            optimizer.zero_grad()
            value = loss(model(x), y)
            value.backward()
            optimizer.step()
        return value.item()

    return call


def _peers(build: Callable[[Any], Any], batch: Any, modes: tuple[str, ...]) -> dict[str, Call]:
    """PyTorch as it comes; "tuned" by channels_last and a fused Adam; and "compiled" on top."""
    torch = optional("torch")
    if torch is None or (jax.default_backend() != "cpu" and not torch.cuda.is_available()):
        return {}
    return {f"PyTorch {mode}".strip(): _torch_step(torch, build, batch, mode) for mode in modes}


def _ten_runs(batch: tuple[np.ndarray, ...], epochs: int) -> Case:
    """Through the whole loop, and so through whichever driver suits the device."""
    keys, examples = (
        list(jax.random.split(jax.random.key(0), 10)),
        [np.tile(a, (5, 1, 1, 1)) for a in batch],
    )
    params = [Linen(ConvDAE()).initialize(key, batch[0].shape) for key in keys]
    settings = training.Training(epochs=epochs, patience=epochs)

    def repeated(step: Call) -> Call:
        return lambda: [step() for _ in range(10 * 5 * epochs // _STEPS)]

    return Case(
        "DAE, 10 runs",
        f"{epochs} x 5 steps each",
        lambda: training.train_runs(keys, params, squared_error, examples, settings=settings),
        {name: repeated(step) for name, step in _peers(torch_dae, batch, ("",)).items()},
    )


def cases(quick: bool) -> Iterator[Case]:
    """Steps of each network. On an accelerator, also the paper's ten runs."""
    random, side = np.random.default_rng(0), 16 if quick else 64
    batch = tuple(random.random((2, _BATCH, side, side, 1), dtype=np.float32))
    modes = ("",) if quick else ("", "tuned")
    yield Case(
        f"DAE, {_STEPS} steps",
        f"{_BATCH} x {side} x {side}",
        _our_step(ConvDAE(), squared_error, batch),
        _peers(torch_dae, batch, modes if quick else (*modes, "compiled")),
        Limit(flops=_STEPS * 0.86e9 * (side / 64) ** 2),  # With up-sampling done at 4/9.
    )
    if not quick and training.Training().fuses:
        yield _ten_runs(batch, epochs=200)
    for space in [(32,)] if quick else [(32, 32), (64, 64), (150,)]:
        inputs = random.random((_BATCH, *space, 1), dtype=np.float32)
        batch, network = (inputs, random.integers(_CLASSES, size=_BATCH)), PaperCNN(_CLASSES)
        yield Case(
            f"CNN, {_STEPS} steps",
            " x ".join(map(str, (_BATCH, *space))),
            _our_step(network, CrossEntropy(Linen(network)), batch),
            _peers(functools.partial(_torch_cnn, space), batch, modes),
        )
