"""Planted problems: data drawn from known parameters, for testing methods that recover them.

The order of the random draws is part of each definition, so a seed always names the same problem.
"""

from .latent import make_chain, make_corpus, make_mixture
from .networks import PlantedNetwork, make_network
from .tensors import make_orthogonal_tensor, make_symmetric_tensor

__all__ = [
    "PlantedNetwork",
    "make_chain",
    "make_corpus",
    "make_mixture",
    "make_network",
    "make_orthogonal_tensor",
    "make_symmetric_tensor",
]
