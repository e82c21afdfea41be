"""What all estimators ask of their arguments."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from ..moments.samples import Samples


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def read_samples(estimator: BaseEstimator, X: Any, least: int = 1, fitted: bool = False) -> Samples:
    """Check X and read it in place. Unlike validate_data, a failure leaves the estimator alone."""
    array = check_array(
        X, input_name="X", ensure_all_finite=False, ensure_min_samples=least, estimator=estimator
    )
    if fitted:
        validate_data(
            estimator, X if hasattr(X, "shape") else array, reset=False, skip_check_array=True
        )
    return Samples(array)
