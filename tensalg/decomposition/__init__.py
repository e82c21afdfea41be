"""Decompositions into rank-one terms, and eigenpairs."""

from .eigen import eigenpairs
from .general import decompose
from .power import power_method
from .result import Decomposition
from .whitening import whiten

__all__ = ["Decomposition", "decompose", "eigenpairs", "power_method", "whiten"]
