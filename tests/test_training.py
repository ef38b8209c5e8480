import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from tsjax.training import Training, train, train_runs

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
Y = X @ np.float32([1, -2, 3]) + np.sin(np.arange(30, dtype=np.float32))
ZEROS = np.zeros(3, np.float32)


def squared_error(weights, batch, key):
    return jnp.mean((batch[0] @ weights - batch[1]) ** 2)


def jittered_error(weights, batch, key):
    return squared_error(weights + 0.01 * jax.random.normal(key, (3,)), batch, key)


def noisy_examples(key):
    return X, Y + 0.1 * jax.random.normal(key, Y.shape)


@pytest.mark.parametrize("schedule", ["plateau", "cosine"])
def test_finds_the_least_squares_solution(schedule):
    settings = Training(epochs=300, batch_size=30, learning_rate=0.1, schedule=schedule, clip=5.0)
    trained = train(KEY, ZEROS, squared_error, (X, Y), settings=settings)
    np.testing.assert_allclose(trained.params, np.linalg.lstsq(X, Y)[0], atol=0.03)


@pytest.mark.parametrize(("in_steps", "epochs"), [(False, 13), (True, 5)])
def test_stops_at_the_third_cut_of_the_rate(in_steps, epochs):
    def flat(weights, batch, key):
        return 1 + 0 * weights.sum()

    settings = Training(batch_size=10, patience=4, patience_in_steps=in_steps)
    assert len(train(KEY, ZEROS, flat, X, settings=settings).losses) == epochs


def test_each_epoch_gets_fresh_examples_and_steps_cap_the_run():
    seen = []

    def examples(key):
        seen.append(tuple(jax.random.key_data(key).tolist()))
        return X

    def slope(weights, batch, key):
        return 10 - weights.sum()

    settings = Training(epochs=None, steps=7, batch_size=10)
    trained = train(KEY, ZEROS, slope, examples, settings=settings)
    assert len(set(seen)) == len(seen) == 3
    np.testing.assert_allclose(trained.params, 7 * 0.01, rtol=1e-3)  # Adam moves one rate a step.


def test_a_second_call_compiles_nothing_and_keeps_its_input():
    traces = []

    def loss(weights, batch, key):
        traces.append(1)
        return squared_error(weights, batch, key)

    weights = jnp.zeros(3)
    first, second = (train(KEY, weights, loss, (X, Y), settings=Training(epochs=3)) for _ in "ab")
    assert len(traces) == 1
    np.testing.assert_array_equal(first.params, second.params)
    np.testing.assert_array_equal(weights, 0)


def test_fused_runs_equal_single_runs_even_when_they_stop_apart():
    keys = list(jax.random.split(KEY, 3))
    settings = Training(epochs=80, batch_size=10, learning_rate=0.3, patience=2, fused=True)
    fused = train_runs(keys, [ZEROS] * 3, jittered_error, noisy_examples, settings=settings)
    assert len({len(run.losses) for run in fused}) > 1
    settings = dataclasses.replace(settings, fused=False)
    for key, run in zip(keys, fused, strict=True):
        alone = train(key, ZEROS, jittered_error, noisy_examples, settings=settings)
        np.testing.assert_allclose(run.losses, alone.losses, rtol=1e-4)
        np.testing.assert_allclose(run.params, alone.params, rtol=1e-4)


@pytest.mark.parametrize("bad", [{"epochs": 0}, {"epochs": None}, {"schedule": "linear"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Training(**bad)


def test_a_diverged_run_is_an_error():
    with pytest.raises(ValueError, match="not finite"):
        train(KEY, ZEROS, squared_error, (X, Y * np.nan), settings=Training(epochs=2))


@pytest.mark.parametrize("optimizer", ["sgd", optax.sgd, optax.sgd(0.01)])
def test_an_own_optimiser_takes_the_steps(optimizer):
    settings = Training(steps=1, batch_size=30, optimizer=optimizer, schedule="constant")
    trained = train(KEY, ZEROS, squared_error, (X, Y), settings=settings)
    np.testing.assert_allclose(trained.params, 0.01 * 2 * X.T @ Y / 30, rtol=1e-5)


def test_weight_decay_under_a_schedule_is_adamws():
    settings = Training(epochs=20, batch_size=30, schedule="cosine", weight_decay=2.0)
    optimizer = optax.adamw(optax.warmup_cosine_decay_schedule(0, 0.01, 1, 20), weight_decay=2.0)
    weights, state = ZEROS + 1, optimizer.init(ZEROS)
    for _ in range(20):
        slopes = 2 * X.T @ (X @ np.asarray(weights) - Y) / 30
        updates, state = optimizer.update(slopes, state, weights)
        weights = weights + updates
    trained = train(KEY, ZEROS + 1, squared_error, (X, Y), settings=settings)
    np.testing.assert_allclose(trained.params, weights, rtol=1e-5)


def test_running_out_of_memory_is_named():
    def greedy(weights, batch, key):
        return 1 + jnp.sort(jax.random.uniform(key, (2**23, 2**23)))[0, 0] * weights.sum()

    with pytest.raises(ValueError, match="ran out of memory"):
        train(KEY, ZEROS, greedy, X, settings=Training(epochs=1))
