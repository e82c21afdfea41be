"""The parameters of a network with one hidden layer, and the function that they define."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ...activations import Activation

# Few enough that a block's hidden values stay in cache.
_BLOCK_ROWS = 2048


def blocks(n: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, n, _BLOCK_ROWS))


def some_rows(n: int, most: int, rng: np.random.Generator) -> np.ndarray | slice:
    """Choose rows at random, as the first ones of a sorted table would be no fair sample."""
    return slice(None) if n <= most else np.sort(rng.choice(n, most, replace=False))


@dataclass(frozen=True)
class Network:
    """The function z ↦ a2 · σ(A1ᵀz + b1) + b2 + linear · z.

    `linear` is empty, except while it stands in for the unknown signs of rectifier units.
    """

    activation: Activation
    A1: np.ndarray
    b1: np.ndarray
    a2: np.ndarray
    b2: float = 0.0
    linear: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def width(self) -> int:
        return len(self.b1)

    def arguments(self, Z: np.ndarray) -> np.ndarray:
        """What each unit applies σ to, with a row per unit: long rows broadcast faster."""
        return self.A1.T @ Z.T + self.b1[:, None]

    def output(self, Z: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        values = self.a2 @ hidden + self.b2
        return values + Z @ self.linear if self.linear.size else values

    def __call__(self, Z: np.ndarray) -> np.ndarray:
        parts = (Z[rows] for rows in blocks(len(Z)))
        sigma = self.activation.value
        return np.concatenate([self.output(part, sigma(self.arguments(part))) for part in parts])

    def parameters(self) -> np.ndarray:
        """All parameters in one vector: A1 column by column, b1, a2, b2 and linear."""
        return np.concatenate([self.A1.T.ravel(), self.b1, self.a2, [self.b2], self.linear])

    def with_parameters(self, vector: np.ndarray) -> "Network":
        k = self.width
        A1, b1, a2, b2, linear = np.split(vector, np.cumsum([self.A1.size, k, k, 1]))
        return Network(self.activation, A1.reshape(k, -1).T, b1, a2, float(b2[0]), linear)

    def with_units_of(self, other: "Network") -> "Network":
        return replace(
            self,
            A1=np.hstack([self.A1, other.A1]),
            b1=np.concatenate([self.b1, other.b1]),
            a2=np.concatenate([self.a2, other.a2]),
        )

    def select(self, units: np.ndarray) -> "Network":
        return replace(self, A1=self.A1[:, units], b1=self.b1[units], a2=self.a2[units])

    def normalized(self) -> "Network":
        """The same function, with columns of unit length if the activation leaves scale free."""
        if not self.activation.homogeneous:
            return self
        lengths = np.linalg.norm(self.A1, axis=0)
        return replace(self, A1=self.A1 / lengths, b1=self.b1 / lengths, a2=self.a2 * lengths)


def random_units(activation: Activation, d: int, k: int, rng: np.random.Generator) -> Network:
    """Draw k hidden units that bend where standardised data lies, with zero output weights."""
    A1 = rng.standard_normal((d, k))
    return Network(activation, A1 / np.linalg.norm(A1, axis=0), rng.uniform(-1, 1, k), np.zeros(k))
