"""A model as plain values and arrays, under names that files keep."""

from collections.abc import Mapping
from typing import Any

from tsjax.errors import InputError
from tsjax.imputers.default.bounds import Bounds
from tsjax.imputers.default.evidence import Design
from tsjax.imputers.default.experts import EXPERTS, Expert
from tsjax.imputers.default.faults import Limits
from tsjax.imputers.default.features import Channels
from tsjax.imputers.default.model import Learned, Model
from tsjax.imputers.default.scaling import Scaling
from tsjax.imputers.default.sizes import Sizes
from tsjax.imputers.default.skill import Skill
from tsjax.imputers.default.window import Layout


def to_tree(model: Model) -> dict[str, Any]:
    design, learned = model.design, model.learned
    tree = {
        "periods": design.layout.periods,
        "aligned length": design.layout.aligned_length,
        "taught": design.taught,
        "unseen": design.unseen,
        "without": sorted(design.without),
        "own experts": [name for name, expert in design.experts if EXPERTS.get(name) != expert],
        "order": [name for name, _ in design.experts],
        "sizes": model.sizes and model.sizes._asdict(),
        "scaling": model.scaling._asdict(),
        "bounds": model.bounds._asdict(),
    }
    if learned is not None:
        tree |= {
            "limits": learned.limits._asdict(),
            "channels": learned.channels._asdict(),
            "experts": learned.experts,
            "skill": learned.skill._asdict(),
            "stackers": learned.stackers,
            "shares": learned.shares,
            "calibration": learned.calibration,
            "skew": learned.skew,
        }
    return tree


def from_tree(tree: dict[str, Any], experts: Mapping[str, Expert] | None = None) -> Model:
    own = {name: Expert(*pair) for name, pair in (experts or {}).items()}
    if lacking := [name for name in tree["own experts"] if name not in own]:
        raise InputError(
            f"The model has an expert of your own, and a file holds no code. Pass it again: "
            f"tsjax.load(path, experts={{{lacking[0]!r}: ...}})."
        )
    design = Design(
        Layout(tuple(tree["periods"]), tree["aligned length"]),
        tuple((name, (EXPERTS | own)[name]) for name in tree["order"]),
        frozenset(tree["without"]),
        tuple(tree["taught"]),
        tuple(tree["unseen"]),
    )
    learned = None
    if design.taught:
        learned = Learned(
            Limits(**tree["limits"]),
            Channels(**tree["channels"]),
            tree["experts"],
            Skill(**tree["skill"]),
            tree["stackers"],
            tree["shares"],
            tree["calibration"],
            tree["skew"],
        )
    sizes = tree["sizes"] and Sizes(**tree["sizes"])
    return Model(design, sizes, Scaling(**tree["scaling"]), Bounds(**tree["bounds"]), learned)
