"""Step 6: local least squares on the network's parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.optimize import minimize

from .network import Network, blocks, some_rows

# JᵀJ only shapes the steps, so a sample will do: the exact gradient decides where they end.
_ROWS_PER_PARAMETER = 25
# A Levenberg–Marquardt step costs 25 P³, so larger networks get L-BFGS.
_MOST_PARAMETERS = 1500
_PATIENCE = 5
# Labels have variance 1, so changes in the loss below this are of no use to anyone.
_NEGLIGIBLE = 1e-14


@dataclass(frozen=True)
class Polished:
    network: Network
    loss: float
    converged: bool


def polish(
    network: Network,
    Z: np.ndarray,
    y: np.ndarray,
    alpha: float,
    rng: np.random.Generator,
    *,
    keep_directions: bool = False,
    iterations: int = 200,
    tolerance: float = 1e-4,
) -> Polished:
    """Descend on `loss_and_gradient` from the given network, by Levenberg–Marquardt.

    It has converged once a step lowers the loss by less than the fraction `tolerance`.
    """
    moves = _moves_along_directions(network) if keep_directions else None
    size = len(network.parameters()) if moves is None else moves.shape[1]
    if moves is None and size > _MOST_PARAMETERS:
        return _quasi_newton(network, Z, y, alpha, 10 * iterations)

    loss, gradient = loss_and_gradient(network, Z, y, alpha)
    losses, damping = [loss], 1e-2
    for _ in range(iterations):
        sample = Z[some_rows(len(Z), max(_ROWS_PER_PARAMETER * size, 2000), rng)]
        curvature = _curvature(network, sample, alpha, moves)
        while True:
            step = _damped_step(curvature, damping, gradient, moves)
            if step is not None:
                trial = network.with_parameters(network.parameters() + step).normalized()
                trial_loss, trial_gradient = loss_and_gradient(trial, Z, y, alpha)
                if trial_loss < loss:
                    break
            damping *= 4
            if damping > 1e4:  # not even a tiny step downhill helps
                return Polished(network, loss, True)
        network, loss, gradient = trial, trial_loss, trial_gradient
        damping = max(damping / 3, 1e-12)
        losses.append(loss)
        if _has_settled(losses, damping, tolerance):
            return Polished(network, loss, True)
    return Polished(network, loss, False)


def _has_settled(losses: list[float], damping: float, tolerance: float) -> bool:
    """Whether the last step, or the last few on average, gained too little to go on."""
    small = tolerance * losses[-1] + _NEGLIGIBLE
    # Under heavy damping, one small gain may only mean a short step.
    if damping < 1e-3 and losses[-2] - losses[-1] < small / 5:
        return True
    return len(losses) > _PATIENCE and losses[-1 - _PATIENCE] - losses[-1] < _PATIENCE * small


def loss_and_gradient(
    network: Network, Z: np.ndarray, y: np.ndarray, alpha: float
) -> tuple[float, np.ndarray]:
    """Mean squared error plus the ridge penalty, and its gradient in `Network.parameters`."""
    (n, d), k, a2 = Z.shape, network.width, network.a2
    A1_sum, b1_sum, a2_sum = np.zeros((k, d)), np.zeros(k), np.zeros(k)
    errors = np.empty(n)
    for rows in blocks(n):
        part = Z[rows]
        arguments = network.arguments(part)
        hidden = network.activation.value(arguments)
        errors[rows] = error = network.output(part, hidden) - y[rows]
        weighted = network.activation.slope(arguments, hidden) * error
        A1_sum += weighted @ part
        b1_sum += weighted.sum(axis=1)
        a2_sum += hidden @ error

    penalties = np.full(k, alpha, dtype=float)
    if network.activation.homogeneous:
        # Penalise a2 as if columns had unit length, or growing them would evade the penalty.
        penalties *= (network.A1**2).sum(axis=0)
        A1_sum += n * alpha * (network.A1 * a2).T
    sums = [
        (A1_sum * a2[:, None]).ravel(),
        b1_sum * a2,
        a2_sum + n * penalties * a2,
        errors.sum(keepdims=True),
        errors @ Z if network.linear.size else network.linear,
    ]
    return float(errors @ errors / n + penalties @ a2**2), np.concatenate(sums) * (2 / n)


def jacobian(network: Network, Z: np.ndarray) -> np.ndarray:
    """The derivatives of the outputs, with a row per parameter and a column per row of Z."""
    (n, d), k = Z.shape, network.width
    arguments = network.arguments(Z)
    hidden = network.activation.value(arguments)
    slopes = network.activation.slope(arguments, hidden) * network.a2[:, None]
    J = np.empty((k * (d + 2) + 1 + network.linear.size, n))
    np.multiply(slopes[:, None], Z.T.copy(), out=J[: k * d].reshape(k, d, n))
    J[k * d :] = np.vstack([slopes, hidden, np.ones(n), Z.T[: network.linear.size]])
    return J


def _curvature(
    network: Network, Z: np.ndarray, alpha: float, moves: np.ndarray | None
) -> np.ndarray:
    """The Gauss–Newton approximation to the Hessian of the loss."""
    jacobians = (jacobian(network, Z[rows]) for rows in blocks(len(Z)))
    penalty = np.zeros(len(network.parameters()))
    penalty[network.A1.size + network.width :][: network.width] = alpha
    if moves is not None:
        jacobians = (moves.T @ J for J in jacobians)
        penalty = penalty @ moves**2
    return 2 * (sum(J @ J.T for J in jacobians) / len(Z) + np.diag(penalty))


def _damped_step(
    curvature: np.ndarray, damping: float, gradient: np.ndarray, moves: np.ndarray | None
) -> np.ndarray | None:
    try:
        factor = cho_factor(curvature + damping * np.eye(len(curvature)), check_finite=False)
    except LinAlgError:  # rounding outweighed the damping
        return None
    if moves is None:
        return -cho_solve(factor, gradient, check_finite=False)
    return -moves @ cho_solve(factor, gradient @ moves, check_finite=False)


def _moves_along_directions(network: Network) -> np.ndarray:
    """An orthonormal basis of the parameter changes that turn no column of A1."""
    d, k = network.A1.shape
    others = len(network.parameters()) - d * k
    moves = np.zeros((d * k + others, k + others))
    for j, column in enumerate(network.A1.T):
        moves[j * d : (j + 1) * d, j] = column / np.linalg.norm(column)
    moves[d * k :, k:] = np.eye(others)
    return moves


def _quasi_newton(
    network: Network, Z: np.ndarray, y: np.ndarray, alpha: float, iterations: int
) -> Polished:
    result = minimize(
        lambda vector: loss_and_gradient(network.with_parameters(vector), Z, y, alpha),
        network.parameters(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": iterations, "maxcor": 30, "ftol": 1e-9, "gtol": 1e-7},
    )
    out_of_iterations = result.status == 1
    polished = network.with_parameters(result.x).normalized()
    return Polished(polished, float(result.fun), not out_of_iterations)
