"""Estimators with scikit-learn's interface. No other part of the package imports scikit-learn."""

from .nnlift.estimator import NNLift

__all__ = ["NNLift"]
