"""The library side of the experiments: settings in, a `Report` of tables and figures out."""

from tsjax.imputers.autoencoder import IMPROVEMENTS, Autoencoder, Representation
from tsjax.studies.ablation import run_ablation
from tsjax.studies.blending import run_blending
from tsjax.studies.classification import Classifier, run_classification
from tsjax.studies.improvement import run_improvement
from tsjax.studies.imputation import run_imputation
from tsjax.studies.report import Report
from tsjax.studies.reproduction import run_reproduction
from tsjax.studies.study import Study, improved, vary
from tsjax.training import Training

__all__ = [
    "IMPROVEMENTS",
    "Autoencoder",
    "Classifier",
    "Report",
    "Representation",
    "Study",
    "Training",
    "improved",
    "run_ablation",
    "run_blending",
    "run_classification",
    "run_improvement",
    "run_imputation",
    "run_reproduction",
    "vary",
]
