"""EM for topics over the non-zero counts, and the inference of each document's topics.

Here topics are columns, of shape (words, k), and α = 0 is the model with one topic per document.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

from ... import progress
from ...moments.rows import some_rows
from ..spectral import softmax
from .counts import Documents

_DOCUMENTS_AT_HAND, _DOCUMENTS_PER_TOPIC = 20_000, 500
_FROZEN_SWEEPS, _SWEEPS = 3, 15
# A pass over all documents remembers none of them, so it fits their shares anew.
_PASSES, _INNER_SWEEPS = 2, 8
_SMOOTHING = 0.01
_PIECE_ENTRIES = 2**17


class Ratios:
    """Each count over its probability under a model: the work of every sweep."""

    def __init__(self, counts: csr_array) -> None:
        self.counts, (n, words) = counts, counts.shape
        self.rows = np.repeat(np.arange(n), np.diff(counts.indptr))
        # A matrix product is so much faster than gathering that it pays to compute unused entries.
        self.is_dense = counts.nnz > 0.01 * n * words and words <= _PIECE_ENTRIES // 4
        if self.is_dense:
            self.step = _PIECE_ENTRIES // words
            self.places = self.rows % self.step * words + counts.indices

    def probabilities(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        counts, values = self.counts, np.empty(self.counts.nnz)
        if self.is_dense:
            across = np.ascontiguousarray(topics.T)
            for at in range(0, len(shares), self.step):
                part = slice(counts.indptr[at], counts.indptr[min(at + self.step, len(shares))])
                values[part] = (shares[at : at + self.step] @ across).take(self.places[part])
            return values
        step = _PIECE_ENTRIES // 4 // topics.shape[1] + 1
        for at in range(0, counts.nnz, step):
            part = slice(at, at + step)
            own, words = shares.take(self.rows[part], 0), topics.take(counts.indices[part], 0)
            values[part] = np.einsum("nk,nk->n", own, words)
        return values

    def __call__(self, shares: np.ndarray, topics: np.ndarray) -> csr_array:
        counts, values = self.counts, self.probabilities(shares, topics)
        return csr_array((counts.data / values, counts.indices, counts.indptr), counts.shape)


def refine(
    documents: Documents,
    used: np.ndarray,
    weights: np.ndarray,
    topics: np.ndarray,
    alpha0: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Better weights and topics: sweeps over the documents at hand, then a few passes over all."""
    most = max(_DOCUMENTS_AT_HAND, _DOCUMENTS_PER_TOPIC * len(weights))
    ratios = Ratios(documents.take(some_rows(documents.count, most, rng)))
    shares = _fitted_shares(ratios, weights, topics, alpha0, _FROZEN_SWEEPS)
    for _ in progress.tracked(range(_SWEEPS), "EM"):
        shares, sums = _sweep(ratios, shares, weights, topics, alpha0)
        weights, topics = _maximised(sums, used)
    for _ in range(_PASSES if documents.count > most else 0):
        sums = documents.total(partial(_statistics, weights, topics, alpha0))
        weights, topics = _maximised(sums, used)
    return weights, topics


def _fitted_shares(
    ratios: Ratios, weights: np.ndarray, topics: np.ndarray, alpha0: float, sweeps: int
) -> np.ndarray:
    """Each document's topic proportions, up to a factor."""
    shares = np.tile(weights, (ratios.counts.shape[0], 1))
    for _ in range(sweeps if alpha0 else 0):
        shares = shares * (ratios(shares, topics) @ topics) + alpha0 * weights
    return shares


def _sweep(
    ratios: Ratios, shares: np.ndarray, weights: np.ndarray, topics: np.ndarray, alpha0: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """New shares, with the expected size of each topic and its expected counts of words."""
    if not alpha0:
        shares = _single_topic(ratios.counts, weights, topics)[0]
        return shares, [shares.sum(axis=0), ratios.counts.T @ shares]
    R = ratios(shares, topics)
    words = topics * (R.T @ shares)
    return shares * (R @ topics) + alpha0 * weights, [words.sum(axis=0), words]


def _statistics(
    weights: np.ndarray, topics: np.ndarray, alpha0: float, block: csr_array
) -> list[np.ndarray]:
    ratios = Ratios(block)
    shares = _fitted_shares(ratios, weights, topics, alpha0, _INNER_SWEEPS)
    return _sweep(ratios, shares, weights, topics, alpha0)[1]


def _maximised(sums: list[np.ndarray], used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes, words = sums
    # However many words are unused, they get a small part of the smoothing.
    spare = min(1, used.sum() / (10 * max((~used).sum(), 1)))
    words = words + _SMOOTHING * np.where(used, 1, spare)[:, None]
    return (sizes + _SMOOTHING) / (sizes + _SMOOTHING).sum(), words / words.sum(axis=0)


def _single_topic(
    block: csr_array, weights: np.ndarray, topics: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    shares, logs = softmax((block @ np.log(topics) + np.log(weights)).T)
    return shares.T, logs


def infer(
    block: csr_array, weights: np.ndarray, topics: np.ndarray, alpha0: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each document's posterior mean proportions, and a lower bound on its log-likelihood.

    Both are exact for α = 0. Otherwise they come from the best Dirichlet approximation.
    """
    if not alpha0:
        return _single_topic(block, weights, topics)
    alpha, whole = alpha0 * weights, Ratios(block)
    gamma = _fitted_shares(whole, weights, topics, alpha0, _INNER_SWEEPS)
    active = np.arange(len(gamma))
    for _ in range(20):
        ratios, own = Ratios(block[active]), gamma[active]
        for _ in range(5):
            previous, shares = own, _geometric_means(own)
            own = shares * (ratios(shares, topics) @ topics) + alpha
        gamma[active] = own
        if not (active := active[abs(own - previous).mean(axis=1) > 1e-3]).size:
            break
    logs = digamma(gamma) - digamma(gamma.sum(axis=1, keepdims=True))
    terms = block.data * np.log(whole.probabilities(_geometric_means(gamma), topics))
    bounds = np.bincount(whole.rows, terms, len(gamma)) + gammaln(alpha0) - gammaln(gamma.sum(1))
    bounds += ((alpha - gamma) * logs + gammaln(gamma) - gammaln(alpha)).sum(axis=1)
    return gamma / gamma.sum(axis=1, keepdims=True), bounds


def _geometric_means(gamma: np.ndarray) -> np.ndarray:
    """exp E[log θ] under Dirichlet(γ)."""
    return np.exp((digamma(gamma) - digamma(gamma.sum(axis=1, keepdims=True))).clip(-200))
