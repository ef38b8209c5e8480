"""Classifies series before and after imputing: the paper's Table 4. Run it again to resume it.

python experiments/classify.py --datasets=GunPoint
python experiments/classify.py --runs=3 --parts=ours
"""

from absl import flags as absl

from tsjax._system.commands import progress_bar
from tsjax.studies import Report, Study, flags, vary
from tsjax.studies.paper.classification import PARTS, REPS, Classifier, run_classification

flags.define(Study(), out_dir="results/classify", without=["rep"])
STEPS = absl.DEFINE_integer("cnn_steps", Classifier.training.steps, "Training steps of each CNN.")
CLEAN = absl.DEFINE_boolean("train_on_clean", False, "Train every CNN on clean data.")
SIZE = absl.DEFINE_integer("cnn_size", Classifier.size, "The side of the images that a CNN sees.")
WANTED = absl.DEFINE_list("parts", list(PARTS), "paper is Table 4; ours is tsjax.fit_classifier.")
SHOWN = absl.DEFINE_list("reps", list(REPS), "The representations in Table 4, as for --rep.")
FILLS = absl.DEFINE_list("fills", ["linear"], "Methods that fill half of each series for ours.")
IMAGES = absl.DEFINE_list("images", [], "Images whose features ours adds: rp, gasf.")


def experiment() -> Report:
    classifier = vary(Classifier(), steps=STEPS.value, size=SIZE.value, train_on_clean=CLEAN.value)
    study, fills = flags.read(Study()), tuple(FILLS.value)
    return run_classification(
        study,
        classifier,
        parts=WANTED.value,
        reps=SHOWN.value,
        fills=fills,
        images=IMAGES.value,
        cells=flags.cells(),
        progress=progress_bar,
    )


if __name__ == "__main__":
    flags.run(experiment)
