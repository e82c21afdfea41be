"""The steps in order, and the way out of a poor minimum."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...activations import Activation
from . import diagnostics
from .biases import fit_units
from .data import Data
from .directions import estimate_directions, most_directions
from .fourier import fit_units_by_fourier
from .inputs import contradicts_density
from .network import Network, random_units
from .output_layer import drop_weakest_unit, fit_output_layer, resolve_signs
from .polish import Polished, polish

_START_ROWS_PER_PARAMETER, _LEAST_START_ROWS = 100, 3000
# A step is polished as ever steeper sigmoids.
_STEEPNESS = (10, 40, 160, 640)


@dataclass(frozen=True)
class Training:
    """A trained network, the measures of the fit, and the warnings that its user is owed."""

    network: Network
    converged: bool
    errors: dict[str, float]
    spectrum: np.ndarray
    signals: np.ndarray
    doubts: list[str]


@dataclass(frozen=True)
class Trainer:
    """Fits units to standardised data, whose labels are zero or of variance 1."""

    data: Data
    activation: Activation
    alpha: float
    rng: np.random.Generator

    def train(self, k: int, *, refine: bool, fourier: bool) -> Training:
        data, (n, p), d = self.data, self.data.y.shape, self.data.Z.shape[1]
        if d == 0 or not data.y.any():
            flat = Network(self.activation, np.zeros((d, k)), np.zeros(k), np.zeros((k + 1, p)))
            error = float(data.y.any())
            doubts = ["No column of X varies, so the model predicts the mean of y."] * int(error)
            return Training(flat, True, {"moments": error}, np.zeros(d), np.zeros(k), doubts)

        from_moments = min(k, d if fourier else most_directions(d))
        doubts = diagnostics.doubts_about_sizes(n, d, k, from_moments)
        if contradicts_density(data):
            doubts.append(
                "X plainly does not follow the density, so the moments are biased, and the start "
                "may be no better than a random one. Pass the true density, or a GaussianMixture "
                "as an estimate of it."
            )
        # A start for the polish needs few rows. Where they prove too few, all are read.
        rows = _START_ROWS_PER_PARAMETER * k * (d + 2)
        is_quick = refine and k <= d and rows <= min(len(data.Z), n / 1.5)
        for source in [data.kept(max(rows, _LEAST_START_ROWS)), data] if is_quick else [data]:
            found = estimate_directions(source, from_moments, bool(self.activation.tilt), self.rng)
            start = self._start(source, found.U, k, fourier)
            if fourier and not refine:
                fit = Polished(self._signed(start), math.nan, True)
                rival = self._signed(self._start(source, found.U, k, fourier=False))
                if self.error(fit.network) > 1.5 * self.error(rival):
                    doubts.append(
                        "The Fourier biases fit much worse than those of least squares. Use more "
                        "samples, refine=True or bias='least_squares'."
                    )
            else:
                fit = self.settle(start, keep_directions=not refine)
            is_stuck = refine and diagnostics.leaves_pattern(fit.network, data)
            if not is_stuck:
                break
        errors = {"moments": self.error(start if refine else fit.network)}
        if refine:
            errors["polish"] = self.error(fit.network)
        if is_stuck:
            fit = self._fall_back(fit, errors, doubts)
        if not fit.converged:
            doubts.append(
                "The least-squares polish did not converge, so the weights are poorly determined. "
                "Try a smaller n_hidden or a larger alpha."
            )
        ranked = np.argsort(-np.linalg.norm(fit.network.a2, axis=1), stable=True)
        network = fit.network.select(ranked)
        signals = diagnostics.signal_to_noise(network, n, found.variance)
        doubts += diagnostics.doubts_about_strength(network, n, [*errors.values()][-1], signals)
        return Training(network, fit.converged, errors, found.spectrum, signals, doubts)

    def _start(self, source: Data, U: np.ndarray, k: int, fourier: bool) -> Network:
        """Steps 4 and 5."""
        if fourier:
            units = fit_units_by_fourier(source, U, self.activation)
        else:
            units = fit_units(source.Z, source.labels, U, self.activation)
        spare = random_units(self.activation, len(U), k - units.width, self.rng)
        return replace(self, data=source).with_output_layer(units.with_units_of(spare))

    def _fall_back(self, fit: Polished, errors: dict[str, float], doubts: list[str]) -> Polished:
        """The better of the fit and a retry. Adds to the errors and the doubts."""
        retry = self.widen_and_prune(fit.network)
        if retry.loss < 0.99 * fit.loss:
            fit, errors["fallback"] = retry, self.error(retry.network)
            doubts.append(
                "The start from the moments ended in a poor minimum, so NNLift fell back to a "
                "random start for extra units and pruned the wider network, which fitted better. "
                "More samples make the moments more reliable."
            )
        if fit is not retry or diagnostics.leaves_pattern(fit.network, self.data):
            doubts.append(
                "The fit leaves a pattern in its errors, so its weights may not be those behind "
                "the data. Try a larger n_hidden, another activation or a smaller alpha."
            )
        return fit

    def error(self, network: Network) -> float:
        """The root mean squared error, over the outputs that vary."""
        raw = network.before(self.data.standardizer)
        error, size = self.data.total(lambda X, y: [((raw(X) - y) ** 2).sum(), (y * y).sum()])
        return math.sqrt(error / size)

    def with_output_layer(self, units: Network) -> Network:
        return fit_output_layer(units, self.data, self.alpha, linear=bool(self.activation.tilt))

    def _signed(self, network: Network) -> Network:
        if not network.linear.size:
            return network
        return resolve_signs(network, self.data, self.alpha, self.rng)

    def settle(self, network: Network, *, keep_directions: bool = False) -> Polished:
        """Polish a network whose rectifiers may have the wrong signs."""
        alpha, rng, data = self.alpha, self.rng, self.data
        if self.activation.smoothed:
            return self._sharpen(network, self.activation.smoothed, keep_directions)
        # The first steps are as good on the rows at hand, and cheaper.
        rough = data.kept() if len(data.y) > 2.5 * len(data.Z) else data
        if rough is data and not network.linear.size:
            return polish(network, data, alpha, rng, keep_directions=keep_directions)
        fit = polish(network, rough, alpha, rng, keep_directions=keep_directions, tolerance=1e-2)
        network = self._signed(fit.network)
        return polish(network, data, alpha, rng, keep_directions=keep_directions, damping=1e-3)

    def _sharpen(self, network: Network, smoothed: Activation, keep_directions: bool) -> Polished:
        data, alpha = self.data, self.alpha
        for steepness in _STEEPNESS:
            lengths = np.linalg.norm(network.A1, axis=0)
            soft = replace(network.rescaled(steepness / lengths), activation=smoothed)
            network = polish(
                soft,
                data,
                alpha,
                self.rng,
                keep_directions=keep_directions,
                iterations=15,
                tolerance=1e-3,
                damping=0.1 / steepness**2,
            ).network
        sharp = self.with_output_layer(replace(network, activation=self.activation).normalized())
        return Polished(sharp, self.error(sharp) ** 2, True)

    def widen_and_prune(self, network: Network) -> Polished:
        """Add half as many units again at random, train, and remove the weakest one at a time."""
        k, (d, _) = network.width, network.A1.shape
        wide = network.with_units_of(random_units(self.activation, d, max(k // 2, 2), self.rng))
        return self.prune(wide, k)

    def prune(self, wide: Network, k: int) -> Polished:
        rough = replace(self, data=self.data.kept())
        if smoothed := self.activation.smoothed:
            wide = replace(wide.rescaled(np.full(wide.width, 5.0)), activation=smoothed)
        wide = rough.with_output_layer(wide)
        iterations = 30  # spare units never settle, but by then the others have
        while wide.width > k:
            wide = polish(wide, rough.data, self.alpha, self.rng, iterations=iterations).network
            wide = drop_weakest_unit(wide, rough.data, self.alpha)
            iterations = 3
        return self.settle(wide)
