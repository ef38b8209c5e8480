"""Scores the autoencoder over a grid of settings. Run it again to resume it.

python experiments/ablate.py --grid rate=0.2,0.5 --grid rep=gasf,rp --size=32 --runs=2
python experiments/ablate.py --improved --grid mask=true,false --datasets=Coffee
"""

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, Study, flags, run_ablation

flags.define(Study(), out_dir="results/ablate")
GRID = absl.DEFINE_multi_string(
    "grid", ["rep=raw,gasf,rp"], "NAME=VALUE,VALUE for any setting. Repeat it for more axes."
)


def experiment() -> Report:
    study, grid = flags.read(Study()), flags.assignments(GRID.value)
    return run_ablation(study, grid, cells=flags.cells(), progress=progress_bar)


if __name__ == "__main__":
    flags.run(experiment)
