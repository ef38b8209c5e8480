import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax.datasets import generate

pytest.importorskip("sklearn", reason="needs the sklearn extra")

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from tsjax.sklearn import GADF, GASF, MTF, Classifier, Imputer, RecurrencePlot

DATA = generate(series=24, length=48)


@pytest.mark.parametrize(
    ("estimator", "function", "options"),
    [
        (GASF, "gasf", {"size": 12, "span": (0, 1)}),
        (GADF, "gadf", {"size": 12}),
        (MTF, "mtf", {"bins": 4}),
        (RecurrencePlot, "recurrence_plot", {"dimension": 2, "delay": 3, "threshold": 0.5}),
    ],
)
def test_a_cloned_transform_equals_its_function(estimator, function, options):
    images = clone(estimator(**options)).fit_transform(DATA.train)
    np.testing.assert_array_equal(images, getattr(tsjax, function)(DATA.train, **options))


@pytest.mark.parametrize("shape", [(24, 48), (12, 2, 48)])
def test_a_shared_scale_comes_from_the_training_series_alone(shape):
    train, test = DATA.train.reshape(shape), DATA.test.reshape(shape)
    fitted = GASF(shared_scale=True).fit(train)
    np.testing.assert_array_equal(fitted.transform(test[:1]), fitted.transform(test)[:1])
    assert not np.allclose(fitted.transform(test / 2), fitted.transform(test), atol=0.01)


def test_a_grid_search_sets_a_transforms_parameters():
    pipeline = make_pipeline(GASF(flatten=True), RidgeClassifier())
    search = GridSearchCV(pipeline, {"gasf__size": [1, 12]}, cv=2)
    assert search.fit(DATA.train, DATA.train_labels).best_params_ == {"gasf__size": 12}


def test_the_imputer_leads_a_pipeline_under_cross_validation():
    gappy = np.where(np.random.default_rng(0).random(DATA.train.shape) < 0.3, np.nan, DATA.train)
    pipeline = make_pipeline(Imputer(fast=True), GASF(size=12, flatten=True), RidgeClassifier())
    scores = cross_val_score(pipeline, gappy, DATA.train_labels, cv=2, error_score="raise")
    assert scores.mean() > 0.9


@pytest.mark.parametrize("estimator", [Imputer, GASF])
def test_transform_needs_fit(estimator):
    with pytest.raises(NotFittedError):
        estimator().transform(DATA.train)


def test_pandas_output_keeps_the_index_and_names_each_column():
    frame = pd.DataFrame(DATA.train, index=range(100, 124)).add_prefix("t")
    imager = RecurrencePlot(size=3, flatten=True)
    pipeline = make_pipeline(Imputer(fast=True), imager).set_output(transform="pandas")
    pixels = pipeline.fit_transform(frame)
    assert list(pipeline[0].transform(frame)) == list(frame)
    assert list(pixels) == list(pipeline.get_feature_names_out())
    assert list(pixels.index) == list(frame.index)
    right = tsjax.recurrence_plot(DATA.train, size=3)[:, 1, 2]
    np.testing.assert_allclose(pixels["recurrenceplot_1_2"], right, rtol=1e-5)
    with pytest.raises(ValueError, match="flatten=True"):
        GASF().set_output(transform="pandas").fit_transform(frame)


def test_the_classifier_takes_gaps_and_text_labels():
    names, gappy = np.array(DATA.classes), np.where(np.arange(48) % 3, DATA.test, np.nan)
    fitted = clone(Classifier()).fit(DATA.train, names[DATA.train_labels])
    assert fitted.score(gappy, names[DATA.test_labels]) > 0.9
    assert list(fitted.classes_) == sorted(names)
