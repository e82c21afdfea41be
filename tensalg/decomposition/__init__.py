"""Decompositions of symmetric tensors into rank-one terms."""

from .general import decompose
from .power import power_method
from .result import Decomposition
from .whitening import whiten

__all__ = ["Decomposition", "decompose", "power_method", "whiten"]
