"""Moments of samples, as implicit tensors."""

from .estimates import cross_moment, moment

__all__ = ["cross_moment", "moment"]
