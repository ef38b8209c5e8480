"""Reproduces the paper's results on imputation. Run it again to resume it.

python experiments/reproduce.py --part=data              # Table 1, Figures 1 to 3
python experiments/reproduce.py --part=tables --runs=10  # Tables 2 and 3
python experiments/reproduce.py --part=sweep             # Figures 8 and 9

Figures 5 to 7 are the pictures of impute.py with --rep=raw, gasf and rp.
"""

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, Study, flags
from tsjax.studies.paper.reproduction import PARTS, run_reproduction

flags.define(Study(), out_dir="results/reproduce", without=["rep"])
PART = absl.DEFINE_enum("part", "tables", list(PARTS), "Which results.")


def experiment() -> Report:
    study = flags.read(Study())
    return run_reproduction(study, PART.value, cells=flags.cells(), progress=progress_bar)


if __name__ == "__main__":
    flags.run(experiment)
