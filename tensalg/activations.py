"""The activation functions that networks may use, and the facts about each that fitting needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Entrywise = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Activation:
    """An activation σ with its slope and its symmetries.

    Attributes
    ----------
    value : callable
        t ↦ σ(t), entrywise.
    slope : callable
        (t, σ(t)) ↦ σ'(t). Most slopes are cheapest from the value.
    rectifier : bool
        True if σ(t) − σ(−t) = t, so that negating a unit changes the network by a linear term.
        Otherwise σ(t) + σ(−t) is constant, and a unit's sign cannot be identified.
    homogeneous : bool
        True if σ(st) = s σ(t) for s > 0, so that a unit's scale cannot be identified.
    """

    value: Entrywise
    slope: Callable[[np.ndarray, np.ndarray], np.ndarray]
    rectifier: bool = False
    homogeneous: bool = False


ACTIVATIONS = {
    # Through tanh, which never overflows and is several times faster than SciPy's expit.
    "sigmoid": Activation(lambda t: 0.5 + 0.5 * np.tanh(0.5 * t), lambda t, h: h * (1 - h)),
    "tanh": Activation(np.tanh, lambda t, h: 1 - h * h),
    "relu": Activation(
        lambda t: np.maximum(t, 0),
        lambda t, h: (t > 0).astype(t.dtype),
        rectifier=True,
        homogeneous=True,
    ),
}


def activation_named(name: Any) -> Activation:
    if not isinstance(name, str) or name not in ACTIVATIONS:
        choices = ", ".join(map(repr, ACTIVATIONS))
        hint = " The logistic function is 'sigmoid'." if str(name) == "logistic" else ""
        raise ValueError(f"Unknown activation {name!r}: choose one of {choices}.{hint}")
    return ACTIVATIONS[name]
