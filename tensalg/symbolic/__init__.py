"""Calculus on exact tensors."""

from .derivatives import grad

__all__ = ["grad"]
