"""Step 6: local least squares on the network's parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, block_diag, cho_factor, cho_solve
from scipy.optimize import minimize

from .data import Data
from .derivatives import curvature, loss_and_gradient
from .network import Network

# JᵀJ only shapes the steps, so a sample will do: the exact gradient decides where they end.
ROWS_PER_PARAMETER = 25
# A Levenberg–Marquardt step costs 25 P³, so larger networks get L-BFGS.
MOST_PARAMETERS = 1500
_PATIENCE = 5
# Labels have variance 1, so changes in the loss below this are of no use to anyone.
_NEGLIGIBLE = 1e-14
# Above this damping, the rounding error of a curvature in single precision does not show.
_COARSE_DAMPING = 3e-6


@dataclass(frozen=True)
class Polished:
    network: Network
    loss: float
    converged: bool


def polish(
    network: Network,
    data: Data,
    alpha: float,
    rng: np.random.Generator,
    *,
    keep_directions: bool = False,
    iterations: int = 200,
    tolerance: float = 1e-4,
    damping: float = 1e-2,
) -> Polished:
    """Descend on `loss_and_gradient` from the given network, by Levenberg–Marquardt.

    It has converged once a step lowers the loss by less than the fraction `tolerance`.
    """
    size = len(network.parameters())
    if size > MOST_PARAMETERS:
        return _quasi_newton(network, data, alpha, 10 * iterations, keep_directions)
    moves = _moves_along_directions(network) if keep_directions else None
    rows = max(ROWS_PER_PARAMETER * (network.A1.size + 2 * network.width), 2000)

    loss, gradient = loss_and_gradient(network, data, alpha)
    losses = [loss]
    for _ in range(iterations):
        first = rng.integers(max(len(data.Z) - rows, 0) + 1)
        dtype = np.float32 if damping > _COARSE_DAMPING else float
        hessian = curvature(network, data.Z[first : first + rows], alpha, dtype)
        hessian = hessian if moves is None else moves.T @ hessian @ moves
        while True:
            step = _damped_step(hessian, damping, gradient, moves)
            if step is not None:
                predicted = -(step @ gradient) / 2
                trial = network.with_parameters(network.parameters() + step).normalized()
                trial_loss, trial_gradient = loss_and_gradient(trial, data, alpha)
                if trial_loss < loss:
                    break
            damping *= 4
            if damping > 1e4:  # not even a tiny step downhill helps
                return Polished(network, loss, True)
        damping = max(damping / (8 if loss - trial_loss > 0.8 * predicted else 2), 1e-12)
        network, loss, gradient = trial, trial_loss, trial_gradient
        losses.append(loss)
        if _has_settled(losses, damping, tolerance):
            return Polished(network, loss, True)
    return Polished(network, loss, False)


def _has_settled(losses: list[float], damping: float, tolerance: float) -> bool:
    """Whether the last step, or the last few on average, gained too little to go on."""
    small = tolerance * losses[-1] + _NEGLIGIBLE
    # Under heavy damping, one small gain may only mean a short step.
    if damping < losses[-1] / 100 and losses[-2] - losses[-1] < small:
        return True
    return len(losses) > _PATIENCE and losses[-1 - _PATIENCE] - losses[-1] < _PATIENCE * small


def _damped_step(
    hessian: np.ndarray, damping: float, gradient: np.ndarray, moves: np.ndarray | None
) -> np.ndarray | None:
    damped = hessian.copy()
    damped.flat[:: len(damped) + 1] += damping
    try:
        factor = cho_factor(damped.T, overwrite_a=True, check_finite=False)
    except LinAlgError:  # rounding outweighed the damping
        return None
    if moves is None:
        return -cho_solve(factor, gradient, check_finite=False)
    return -moves @ cho_solve(factor, gradient @ moves, check_finite=False)


def _moves_along_directions(network: Network) -> np.ndarray:
    """An orthonormal basis of the parameter changes that turn no column of A1."""
    units = [block_diag(column[:, None] / np.linalg.norm(column), 1) for column in network.A1.T]
    return block_diag(*units, np.eye(network.C.size))


def _quasi_newton(
    network: Network, data: Data, alpha: float, iterations: int, keep_directions: bool
) -> Polished:
    moves = _moves_along_directions(network) if keep_directions else None

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = loss_and_gradient(network.with_parameters(vector), data, alpha)
        return loss, gradient if moves is None else moves @ (gradient @ moves)

    options = {"maxiter": iterations, "maxcor": 30, "ftol": 1e-9, "gtol": 1e-7}
    result = minimize(objective, network.parameters(), jac=True, method="L-BFGS-B", options=options)
    out_of_iterations = result.status == 1
    polished = network.with_parameters(result.x).normalized()
    return Polished(polished, float(result.fun), not out_of_iterations)
