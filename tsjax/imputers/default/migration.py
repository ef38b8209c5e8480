"""Opening the imputer's model files of formats 1 and 2.

Format 2 holds today's values under other names. Format 1 is of an earlier imputer, but it holds its
training series, so a model is fitted to them anew.
"""

import dataclasses
from typing import Any

import numpy as np

from tsjax.imputers.default import api, inputs
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.model import Model
from tsjax.imputers.default.panel import Recording, RecordingModel
from tsjax.imputers.default.stacking.stacker import DILATIONS

type Tree = dict[str, Any]

_CONSTANT_STEPS = 8  # The length of the stand-in for series in which no channel varied.


def upgrade_model(tree: Tree, version: int) -> Tree | Model:
    """Returns today's tree for a collection's model, or a newly fitted model."""
    if version == 1:
        return _refit_model(tree)
    structure = {
        "time_axis": {"periods": tree["periods"], "aligned_length": tree["aligned length"]},
        "experts": tree["order"],
        "own_experts": tree["own experts"],
        "without": tree["without"],
        "modelled_channels": tree["taught"],
        "unseen_channels": tree["unseen"],
    }
    sizes = tree["sizes"]
    if sizes is not None:
        sizes = _renamed(sizes, least="low", usual="median", most="high")
    return {
        "structure": structure,
        "sizes": sizes,
        "scaling": _renamed(tree["scaling"], spread="scale"),
        "bounds": tree["bounds"],
        "learned": _upgrade_learned(tree) if tree["taught"] else None,
    }


def _upgrade_learned(tree: Tree) -> Tree:
    """Returns the tree of `Learned`, whose fields format 2 kept among the model's own."""
    skill = _renamed(
        tree["skill"],
        usual="reading_ratio",
        ratios="gap_ratio",
        favour="log_prior_weight",
        gaps="gap_counts",
    )
    return {
        "fault_limits": tree["limits"],
        "experts": tree["experts"],
        "skill": skill,
        "channel_stats": _renamed(tree["channels"], ties="similarity"),
        "stackers": [_upgrade_stacker(params) for params in tree["stackers"]],
        "calibration": {
            "stacker_weights": tree["shares"],
            "scores": tree["calibration"],
            "mean_shift_factor": tree["skew"],
        },
    }


def _upgrade_stacker(params: Tree) -> Tree:
    """Returns a stacker's weights, with today's names for those that fine-tuning adds."""
    new_names = {"identity": "id_embedding"}
    for index in range(len(DILATIONS)):
        new_names[f"block {index}/speak"] = f"block {index}/project_heads"
        new_names[f"block {index}/hear"] = f"block {index}/merge_heads"
    return _renamed(params, **new_names)


def _renamed(tree: Tree, **new_names: str) -> Tree:
    """Returns the tree with some keys renamed. Each keyword is an old name."""
    return {new_names.get(name, name): value for name, value in tree.items()}


def upgrade_recording_model(tree: Tree, version: int) -> Tree | RecordingModel:
    """Returns today's tree for a table's imputer, or a newly fitted model."""
    if version == 1:
        return _refit_recording_model(tree)
    history = []
    first = 0
    for series, start, rows in tree["history"]:
        history.append(Recording(tree["readings"][first : first + rows], start, series))
        first += rows
    panel = {
        "history": history,
        "usual_moments": tree["usual"],
        "level_maps": dict(zip(*tree["levels"], strict=True)),
        "donors": tree["donors"],
        "columns_with_companions": tree["accompanied"],
        "companions_per_column": tree["companions"],
    }
    return {"columns": tree["columns"], "imputer": tree["imputer"], "panel": panel}


def _refit_model(tree: Tree) -> Model:
    """Returns a model fitted to the series in a collection's file of format 1."""
    series = _training_series(tree)
    state = tree["state"]
    config = Config(without=[] if state and state["network"] else ["network"])
    if state and len(series) == 1 and state["estimators"]["spans"]:
        # One series that is far longer than the model's windows was joined from them.
        window_length = state["estimators"]["spans"][0]["gramians"][0]["mean"].shape[1]
        if 8 * window_length < series[0].shape[1]:
            data = inputs.from_joined_windows(series[0], window_length, config.seed)
            return api.fit_training_set(data, config)
    return api.fit_training_set(inputs.from_series(series, config.seed), config)


def _refit_recording_model(tree: Tree) -> RecordingModel:
    """Returns a model fitted to the series in a table's file of format 1."""
    series = _training_series(tree["imputer"])
    model = api.fit_recordings(
        [Recording(values.T, series=str(index)) for index, values in enumerate(series)],
        columns=tree["columns"],
        calendar=tree["periods"],
        without=["other series"],
    )
    # The file knows neither the series' names nor their times, so it has no history to offer.
    panel = dataclasses.replace(model.panel, history=[], level_maps={})
    return dataclasses.replace(model, panel=panel)


def _training_series(tree: Tree) -> list[np.ndarray]:
    """Returns the `(channel, time)` series in a file of format 1.

    It holds the channels that varied, standardised and end to end, and the value of each other one.
    """
    centre = tree["centre"][:, None]
    scale = tree["spread"][:, None]
    if tree["state"] is None:
        return [np.repeat(centre, _CONSTANT_STEPS, axis=1)]
    training = tree["state"]["estimators"]["training"]
    standard = np.zeros((len(centre), training["values"].shape[1]))
    standard[scale[:, 0] > 0] = training["values"]
    values = centre + scale * standard
    # Float32 has moved the zeros a little, and the stored fills had no floor.
    values[tree["never_negative"][:, None] & (values < 1e-6 * scale)] = 0
    return np.split(values, training["bounds"][1:-1], axis=1)
