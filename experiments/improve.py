"""Goes from the paper's autoencoder to the improved one, a switch at a time. It resumes.

python experiments/improve.py --runs=3 --test_series=200
python experiments/improve.py --blend --rep=rp  # Would it add to the default imputer?
"""

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, Study, flags, improved
from tsjax.studies.paper.blending import run_blending
from tsjax.studies.paper.improvement import run_improvement

flags.define(Study(), out_dir="results/improve", without=["improved"])
REFERENCE = absl.DEFINE_string("reference", "default", "What to compare with: default or fast.")
BLEND = absl.DEFINE_boolean("blend", False, "Blend the last rung's --rep into the reference.")


def experiment() -> Report:
    run, study = (run_blending, improved(Study())) if BLEND.value else (run_improvement, Study())
    return run(
        flags.read(study), reference=REFERENCE.value, cells=flags.cells(), progress=progress_bar
    )


if __name__ == "__main__":
    flags.run(experiment)
