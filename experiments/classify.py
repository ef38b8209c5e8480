"""Classifies series before and after imputing: the paper's Table 4. Run it again to resume it.

python experiments/classify.py --datasets=GunPoint
python experiments/classify.py --runs=3
"""

from absl import flags as absl

from tsjax.runtime import progress_bar
from tsjax.studies import Report, flags, vary
from tsjax.studies.classification import STUDY, Classifier, run_classification

flags.define(STUDY, out_dir="results/classify", without=["rep"])
STEPS = absl.DEFINE_integer("cnn_steps", Classifier.training.steps, "Training steps of each CNN.")
CLEAN = absl.DEFINE_boolean("train_on_clean", False, "Train every CNN on clean data.")
FILLS = absl.DEFINE_list(
    "fills", ["linear", "default"], "What fills half of each series: linear, fast, default."
)


def experiment() -> Report:
    classifier = vary(Classifier(), steps=STEPS.value, train_on_clean=CLEAN.value)
    study, fills = flags.read(STUDY), tuple(FILLS.value)
    return run_classification(
        study, classifier, fills=fills, cells=flags.cells(), progress=progress_bar
    )


if __name__ == "__main__":
    flags.run(experiment)
