"""Trains the paper's autoencoder, and scores its fills beside the baselines'. It resumes.

python experiments/impute.py --rep=gasf
python experiments/impute.py --rep=rp --improved --datasets=GunPoint --pattern=block
"""

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, Study, flags, run_imputation
from tsjax.studies.paper.imputation import BASELINES

flags.define(Study(), out_dir="results/impute")
METHODS = absl.DEFINE_list(
    "baselines", [*BASELINES, "fast"], "What to compare with. 'default' adds tsjax.fit in full."
)


def experiment() -> Report:
    study = flags.read(Study())
    return run_imputation(
        study, baselines=METHODS.value, cells=flags.cells(), progress=progress_bar
    )


if __name__ == "__main__":
    flags.run(experiment)
