"""Least-squares polynomials of the samples, with no matrix of features."""

import math
import string
from typing import Any, NamedTuple

import numpy as np

from ..algebra import einsum, inner
from ..backends.numeric import Array
from ..densities import Gaussian
from ..forms.dense import Dense
from ..tensor import Tensor, columnwise, wrap
from .samples import Samples
from .sums import mean_power, mean_score

MAX_STEPS = 50
# A step that removes less than this share of the squared residual is the last.
LEAST_GAIN = 1e-3
# With fewer samples for each coefficient, a fit takes away part of the signal as well.
SAMPLES_PER_COEFFICIENT = 10


class PolynomialFit(NamedTuple):
    """y = Σⱼ ⟨coefficients[j], Sⱼ(z)⟩ / j! + residual, with the standard Gaussian's Sⱼ."""

    coefficients: list[Tensor]
    residual: Array


def remove_low_degrees(samples: Samples, y: Array, degree: int) -> Array:
    """The residual of y from the highest degree, up to the one given, that the samples support."""
    standard = standardized(samples) if degree > 0 else samples
    while degree > 0 and (
        not standard.size
        or SAMPLES_PER_COEFFICIENT * math.comb(standard.size + degree, degree) > samples.count
    ):
        degree -= 1
    if degree == 0:
        return y - y.mean(axis=0)
    if y.dtype.kind == "c":
        return remove_low_degrees(samples, y.real, degree) + 1j * remove_low_degrees(
            samples, y.imag, degree
        )
    columns = [fit_polynomial(standard, c, degree).residual for c in y.reshape(len(y), -1).T]
    return np.stack(columns, axis=1).reshape(y.shape).astype(y.dtype)


def standardized(samples: Samples) -> Samples:
    """The samples with mean 0 and covariance I, less any direction in which they are constant."""
    identity = np.eye(samples.size)
    mean = mean_power(samples.transformed(np.zeros(samples.size), identity), 1).dense()
    covariance = mean_power(samples.transformed(mean, identity), 2).dense()
    deviations = np.sqrt(covariance.diagonal())
    deviations[deviations <= 1e-14 * abs(mean)] = np.inf
    values, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
    kept = values > 1e-10
    return samples.transformed(mean, vectors[:, kept] / np.sqrt(values[kept]) / deviations[:, None])


def fit_polynomial(Z: Any, y: Array, degree: int) -> PolynomialFit:
    """Fit y by conjugate gradients in the Hermite basis, for standardised samples Z.

    The basis is orthonormal under a Gaussian, so a few steps, of one pass for each degree, do.
    """
    samples = Z if isinstance(Z, Samples) else Samples(Z)
    standard = Gaussian.standard(samples.size)
    # Working at unit scale keeps the squares inside the float range.
    scale = float(abs(y).max()) or 1.0
    residual = y.astype(float) / scale
    coefficients = [np.zeros((samples.size,) * j) for j in range(degree + 1)]
    direction, previous, start = coefficients, 1.0, np.mean(residual**2)
    for _ in range(MAX_STEPS):
        slope = [mean_score(samples, residual, standard, j).dense() for j in range(degree + 1)]
        steepness = sum(inner(part, part) / math.factorial(j) for j, part in enumerate(slope))
        if steepness <= 1e-28 * start:
            break
        direction = [s + steepness / previous * d for s, d in zip(slope, direction, strict=True)]
        change = hermite_series(samples, [wrap(Dense(part)) for part in direction])
        step = steepness / np.mean(change**2)
        coefficients = [c + step * d for c, d in zip(coefficients, direction, strict=True)]
        residual, previous = residual - step * change, steepness
        if step * steepness < LEAST_GAIN * np.mean(residual**2):
            break
    return PolynomialFit([Tensor(part * scale) for part in coefficients], residual * scale)


def hermite_series(samples: Samples, coefficients: list[Tensor]) -> Array:
    """Σⱼ ⟨coefficients[j], Sⱼ(z)⟩ / j! at each sample, for symmetric coefficients."""
    # Sⱼ's terms with k identity matrices take k traces of the coefficient.
    monomials: list[Any] = [0] * len(coefficients)
    for j, traced in enumerate(coefficients):
        for k in range(j // 2 + 1):
            left = j - 2 * k
            monomials[left] += traced / ((-2) ** k * math.factorial(k) * math.factorial(left))
            if left > 1:
                traced = einsum("a" + string.ascii_letters[: left - 1], traced)
    values = np.full(samples.count, monomials[0], dtype=float)
    for rows, block in samples.blocks():
        points = np.ascontiguousarray(block.T)
        for j, monomial in enumerate(monomials[1:], start=1):
            values[rows] += columnwise(monomial, *[points] * j)
    return values
