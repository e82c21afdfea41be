"""Probability densities and their score functions."""

from .density import Density
from .gaussian import Gaussian

__all__ = ["Density", "Gaussian"]
