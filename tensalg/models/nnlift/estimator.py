"""The scikit-learn estimator: checks on arguments, and the way in and out of standard units."""

import math
import numbers
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ...activations import activation_named
from ...checks import Seed, as_generator, as_integer
from ...densities import Gaussian
from ...errors import ShapeError, TensalgWarning
from .inputs import estimate_standardizer, looks_standard, standardizer_of
from .network import Network
from .training import train


class NNLift(RegressorMixin, BaseEstimator):
    """A network with one hidden layer, trained by the method of moments.

    Fits y ≈ a2 · σ(A1ᵀx + b1) + b2 for Gaussian x. The cross-moments of y with the score
    functions of x are sums of rank-one tensors, one for each hidden unit, so decomposing them
    gives the columns of A1 up to scale. Least squares gives the rest. The outline is that of
    Janzamin, Sedghi and Anandkumar (arXiv 1506.08473); the manual lists the differences.

    Parameters
    ----------
    n_hidden : int
        The number k of hidden units. The moments yield at most one per input dimension; any
        more start at random, with a warning.
    activation : {"tanh", "sigmoid", "relu"}
        The function σ.
    density : Gaussian, optional
        The distribution of the rows of X. By default its mean and covariance are estimated.
    refine : bool
        Whether to finish with local least squares on all parameters, which reaching the noise
        floor needs. If False, the directions stay as the moments gave them.
    alpha : float
        The ridge penalty: the loss is the mean squared error plus alpha ‖a2‖².
    random_state : int or numpy.random.Generator, optional
        The source of randomness. Equal seeds give identical fits.

    Attributes
    ----------
    A1_ : ndarray of shape (d, k)
        Hidden weights, a column per unit, in the units of X. Each relu unit is scaled so that
        its argument has variance 1.
    b1_ : ndarray of shape (k,)
        Hidden biases.
    a2_ : ndarray of shape (k,)
        Output weights, by falling magnitude.
    b2_ : float
        The output bias.
    residual_ : float
        The relative training error ‖y − ŷ‖ / ‖y − mean(y)‖, or 0 if y is constant.
    converged_ : bool
        Whether the last least-squares stage settled within its iteration limit.
    n_features_in_ : int
        The number d of columns of X.
    feature_names_in_ : ndarray of shape (d,)
        The column names, if X had them.

    Warns
    -----
    TensalgWarning
        If the sample is small for the network or does not match `density`, any unit comes from
        a random start, the polish does not converge, or the fit is no better than chance or
        leaves a pattern in its errors.

    Examples
    --------
    >>> from tensalg.datasets import make_network
    >>> from tensalg.metrics import risk_ratio, weight_error
    >>> from tensalg.models import NNLift
    >>> problem = make_network("tanh", d=6, k=2, n=5000, rng=0)
    >>> model = NNLift(2, "tanh", random_state=1).fit(problem.X, problem.y)
    >>> weight_error(problem, model.A1_, model.b1_, model.a2_) < 0.05
    True
    >>> risk_ratio(problem, model.predict(problem.X_test)) < 1.02
    True
    """

    def __init__(
        self,
        n_hidden: int = 1,
        activation: str = "tanh",
        density: Gaussian | None = None,
        *,
        refine: bool = True,
        alpha: float = 1e-6,
        random_state: Seed = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.density = density
        self.refine = refine
        self.alpha = alpha
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the network. If this raises an error, the estimator stays as it was.

        Parameters
        ----------
        X : array_like of shape (n, d)
            Inputs, ideally Gaussian. Columns may be shifted, scaled, correlated or redundant.
        y : array_like of shape (n,)
            Labels.

        Returns
        -------
        NNLift
            This estimator.
        """
        k = as_integer(self.n_hidden, "n_hidden", minimum=1)
        activation = activation_named(self.activation)
        self._check_options()
        rng = as_generator(self.random_state)
        inputs, labels = self._read_data(X, y)

        if self.density is None:
            standardize = estimate_standardizer(inputs)
        else:
            standardize = standardizer_of(self.density, inputs.shape[1])
        label_map = estimate_standardizer(labels[:, None])
        deviation = 1 / label_map.W.item() if label_map.W.size else 0.0
        target = (labels - label_map.mean) / deviation if deviation else np.zeros(len(labels))

        Z = standardize(inputs)
        if self.density is not None and not looks_standard(Z):
            warnings.warn(
                "The mean or covariance of X is far from that of density, so the moments are "
                "biased. Correct the density, or pass density=None to estimate it from X.",
                TensalgWarning,
                stacklevel=2,
            )
        result = train(Z, target, k, activation, self.refine, float(self.alpha), rng)
        for doubt in result.doubts:
            warnings.warn(doubt, TensalgWarning, stacklevel=2)

        network = result.network.select(np.argsort(-np.abs(result.network.a2), kind="stable"))
        validate_data(self, X, skip_check_array=True)
        self.A1_ = standardize.W @ network.A1
        self.b1_ = network.b1 - standardize.mean @ self.A1_
        self.a2_ = deviation * network.a2
        self.b2_ = deviation * network.b2 + label_map.mean.item()
        self.residual_ = result.residual
        self.converged_ = result.converged
        # By name, so that the model pickles, and a later set_params cannot change predictions.
        self._fitted_activation = self.activation
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Evaluate the fitted network.

        Parameters
        ----------
        X : array_like of shape (m, d)
            Inputs with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (m,)
            ``a2_ · σ(A1_ᵀx + b1_) + b2_`` for each row x.
        """
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)
        _check_finite(inputs, "X")
        activation = activation_named(self._fitted_activation)
        return Network(activation, self.A1_, self.b1_, self.a2_, self.b2_)(inputs)

    def _check_options(self) -> None:
        if self.density is not None and not isinstance(self.density, Gaussian):
            raise TypeError(
                f"NNLift supports Gaussian input only, but density is of type "
                f"{type(self.density).__name__}. Pass a tensalg.Gaussian, or density=None to "
                "estimate one from X."
            )
        if not isinstance(self.refine, bool | np.bool_):
            raise TypeError(f"refine must be True or False, not {self.refine!r}.")
        if isinstance(self.alpha, bool) or not isinstance(self.alpha, numbers.Real):
            raise TypeError(f"alpha must be a number, such as 1e-6, not {self.alpha!r}.")
        if not 0 <= self.alpha < math.inf:
            raise ValueError(f"alpha must be finite and at least 0, not {self.alpha!r}.")

    def _read_data(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Convert and check. Not by validate_data, which changes the estimator before it fails."""
        if y is None:
            raise ValueError("NNLift requires y to be passed, but the target y is None.")
        options = {"dtype": np.float64, "ensure_all_finite": False, "estimator": self}
        inputs = check_array(X, input_name="X", ensure_min_samples=2, **options)
        labels = check_array(y, input_name="y", ensure_2d=False, **options)
        if labels.ndim == 2 and labels.shape[1] > 1:
            raise ShapeError(
                f"y has {labels.shape[1]} columns, but NNLift has one output. Fit one model for "
                "each column, as sklearn.multioutput.MultiOutputRegressor does."
            )
        labels = column_or_1d(labels, warn=True)
        if len(inputs) != len(labels):
            raise ShapeError(
                f"X and y have inconsistent numbers of samples: X has {len(inputs)} rows and y has "
                f"{len(labels)} labels. Pass one label for each row."
            )
        _check_finite(inputs, "X")
        _check_finite(labels, "y")
        return inputs, labels


def _check_finite(array: np.ndarray, name: str) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        first = tuple(np.argwhere(~finite)[0])
        kind = "NaN" if np.isnan(array[first]) else "infinity"
        raise ValueError(
            f"Input {name} contains {kind}, first in row {first[0]}. Drop such rows or fill them "
            "in, for example with sklearn.impute.SimpleImputer."
        )
