"""Pictures of tensors and of fits. Each draws on `ax`, or on new axes, and returns the axes."""

from .fits import components, convergence, recovery, spectrum, whitening
from .structure import fibers, slices

__all__ = ["components", "convergence", "fibers", "recovery", "slices", "spectrum", "whitening"]
