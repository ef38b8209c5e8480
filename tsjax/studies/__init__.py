"""The library side of the experiments: settings in, a `Report` of tables and figures out.

    flags, study     what an experiment is told, from the command line or from Python
    data             loads its sets, and cuts gaps into them
    method, registry what an imputer must provide, and those that can be named
    evaluation       runs each method on each case, with the metrics in `scores`
    cache            keeps finished work, so that a stopped experiment resumes
    report           the result; `publishing` adds LaTeX and ranks, and `names` the labels

`paper/` has the paper's experiments, `benchmarks/` compares imputers with their peers, and `gate/`
checks that the default imputer has not become less accurate.
"""

from tsjax.imputers.autoencoder import IMPROVEMENTS, Autoencoder, Representation
from tsjax.studies.benchmarks.comparison import Comparison, run_comparison
from tsjax.studies.evaluation import Case, evaluate
from tsjax.studies.method import Fill, Method
from tsjax.studies.paper.ablation import run_ablation
from tsjax.studies.paper.blending import run_blending
from tsjax.studies.paper.classification import Classifier, run_classification
from tsjax.studies.paper.improvement import run_improvement
from tsjax.studies.paper.imputation import run_imputation
from tsjax.studies.paper.reproduction import run_reproduction
from tsjax.studies.publishing import latex_table, rank_methods
from tsjax.studies.report import Report
from tsjax.studies.scores import load_fills, score_fills
from tsjax.studies.study import Study, improved, vary
from tsjax.training import Training

__all__ = [
    "IMPROVEMENTS",
    "Autoencoder",
    "Case",
    "Classifier",
    "Comparison",
    "Fill",
    "Method",
    "Report",
    "Representation",
    "Study",
    "Training",
    "evaluate",
    "improved",
    "latex_table",
    "load_fills",
    "rank_methods",
    "run_ablation",
    "run_blending",
    "run_classification",
    "run_comparison",
    "run_improvement",
    "run_imputation",
    "run_reproduction",
    "score_fills",
    "vary",
]
