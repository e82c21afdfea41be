"""Proving and refuting equalities between tensors."""

from .verdict import Verdict
from .verifier import verify

__all__ = ["Verdict", "verify"]
