"""Estimators with scikit-learn's interface. No other part of the package imports scikit-learn."""

from .chain.estimator import SpectralHMM
from .mixture.estimator import SpectralGaussianMixture
from .nnlift.estimator import NNLift
from .topics.estimator import SpectralLDA

__all__ = ["NNLift", "SpectralGaussianMixture", "SpectralHMM", "SpectralLDA"]
