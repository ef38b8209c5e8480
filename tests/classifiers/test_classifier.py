import numpy as np
import pytest

import tsjax
from tsjax.classifiers import series_features
from tsjax.datasets import generate

RANDOM = np.random.default_rng(0)
DATA = generate(series=24, length=48)
NAMES = np.array(DATA.classes)
GAPPY = np.where(RANDOM.random(DATA.test.shape) < 0.5, np.nan, DATA.test)


@pytest.fixture(scope="module")
def model():
    return tsjax.fit_classifier(1e6 + DATA.train, NAMES[DATA.train_labels], images=["rp", "gasf"])


def test_series_with_half_hidden_get_their_class_with_honest_probabilities(model):
    found = tsjax.classify(model, 1e6 + GAPPY)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert np.mean(model.classes[found.argmax(axis=1)] == NAMES[DATA.test_labels]) > 0.9
    assert 0.8 < found.max(axis=1).mean() < 0.999


def test_labels_that_mean_nothing_give_no_confidence():
    noise = RANDOM.normal(size=(2, 60, 48))
    model = tsjax.fit_classifier(noise[0], np.arange(60) % 2)
    assert tsjax.classify(model, noise[1]).max(axis=1).mean() < 0.65


def test_an_answer_depends_on_its_series_alone_and_an_empty_one_gets_the_shares(model):
    series = 1e6 + DATA.test
    series[1] = np.nan
    found = tsjax.classify(model, series)
    np.testing.assert_allclose(found[20], tsjax.classify(model, series[20:21])[0], atol=1e-5)
    np.testing.assert_allclose(found[1], 1 / 3)


def test_a_saved_classifier_gives_the_same_answers(model, tmp_path):
    tsjax.save(model, tmp_path / "model")
    loaded = tsjax.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.classes, model.classes)
    np.testing.assert_array_equal(*(tsjax.classify(m, 1e6 + GAPPY) for m in (loaded, model)))


def test_channels_of_any_length_as_a_list_or_padded():
    def case(label, length):
        return np.stack([100 * RANDOM.normal(size=length), np.sin(np.arange(length) / (1 + label))])

    labels = np.arange(32) % 2
    series = [case(label, RANDOM.integers(20, 33)) for label in labels]
    model = tsjax.fit_classifier(series[:16], labels[:16])
    found = tsjax.classify(model, series[16:])
    np.testing.assert_array_equal(found.argmax(axis=1), labels[16:])
    padded = [
        np.pad(x, [(0, 0), (0, 32 - x.shape[1])], constant_values=np.nan) for x in series[16:]
    ]
    np.testing.assert_allclose(tsjax.classify(model, np.array(padded)), found, atol=1e-5)


def test_features_equal_plain_loops():
    series, lengths = RANDOM.normal(size=(16, 1, 48)).astype(np.float32), np.full(16, 40, np.int32)
    filters = series_features.draw_filters(RANDOM, series, lengths)
    pooled, group = series_features.extract(filters, series, lengths), 5
    step = filters.dilations[group]
    wide = np.pad(series[3, 0, :40], 4 * step)
    patches = np.array([wide[time : time + 9 * step : step] for time in range(40)])
    response, shapelets = patches @ filters.kernels[group, 0], filters.shapelets[group, 0]
    correlation = np.corrcoef(patches, shapelets.T)[:40, 40:]
    right = {
        "share_above": (response > filters.thresholds[0, group]).mean(axis=0),
        "peak": response[4 * step : -4 * step].max(axis=0) ** 2,
        "distance": ((patches[..., None] - shapelets) ** 2).sum(axis=1).min(axis=0),
        "shape_distance": 1 - correlation.max(axis=0),
    }
    for kind, values in right.items():
        ours = getattr(pooled, kind)[3, 128 * group : 128 * (group + 1)]
        np.testing.assert_allclose(ours**2, values, atol=0.03 if kind == "share_above" else 3e-3)


@pytest.mark.parametrize(
    ("series", "labels", "message"),
    [
        (DATA.train, DATA.train_labels[1:], "one label for each of the 24"),
        (DATA.train, np.zeros(24), "1 class"),
        (DATA.train, [np.nan, *range(23)], "lack one"),
        (DATA.train[0], np.arange(48), r"Give \(series, time\)"),
        (DATA.train * np.inf, DATA.train_labels, "infinite"),
    ],
)
def test_bad_training_input_is_named(series, labels, message):
    with pytest.raises(ValueError, match=message):
        tsjax.fit_classifier(series, labels)


def test_series_unlike_the_training_ones_are_refused(model):
    for series, message in [(GAPPY.T, "48 points, not 24"), (np.ones((3, 2, 48)), "1 channel")]:
        with pytest.raises(ValueError, match=message):
            tsjax.classify(model, series)
