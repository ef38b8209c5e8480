"""Trains the stacker that ships with tsjax, on generated series alone.

python experiments/pretrain.py --out=tsjax/imputers/default/stacking/stacker.safetensors

Run it again after a change to an expert or a feature, with a new --cache. Making the cases takes
about 40 CPU minutes, and resumes. Training takes 3 more.
"""

from pathlib import Path

import numpy as np
import safetensors.numpy
from absl import app, flags
from pretraining.training import pretrain

from tsjax._system.commands import command
from tsjax._system.files import check_writable, written_whole

_OUT = flags.DEFINE_string("out", "results/stacker.safetensors", "Where to write the weights.")
_CACHE = flags.DEFINE_string("cache", "results/pretraining", "A folder for the cases: 3 GB.")
_CASES = flags.DEFINE_integer("cases", 1100, "How many data sets to generate.", lower_bound=1)
_STEPS = flags.DEFINE_integer("steps", 4500, "Steps of training.", lower_bound=1)


def main(argv: list[str]) -> None:
    with command():
        out = Path(_OUT.value)
        out.parent.mkdir(parents=True, exist_ok=True)
        check_writable(out)
        params = pretrain(Path(_CACHE.value), cases=_CASES.value, steps=_STEPS.value)
        with written_whole(out) as scratch:
            in_float16 = {name: np.asarray(array, np.float16) for name, array in params.items()}
            safetensors.numpy.save_file(in_float16, scratch)
        print(f"Wrote {out}")


if __name__ == "__main__":
    app.run(main)
