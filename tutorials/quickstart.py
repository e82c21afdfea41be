# ---
# jupyter:
#   jupytext:
#     text_representation:
#       extension: .py
#       format_name: percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Quickstart
#
# One `Tensor` class takes us from an exact derivation to a trained network, and then to real
# images. Run this file with Python, or open it as a notebook with jupytext.

# %%
import textwrap
import warnings

import numpy as np
import sympy
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin

import tensalg as ta
from tensalg import I, Tensor


def show(label: str, value: object) -> None:
    """Print a labelled value, with all its lines in one column."""
    lines = [line for line in str(value).splitlines() if line]
    print(f"  {label:<32}" + ("\n" + " " * 34).join(lines))


# %% [markdown]
# ## 1. Exact tensors
#
# Lists of integers give exact tensors. `*` is the tensor product, `X @n@ U` is the product along
# mode n, counted from 1, and `T(B, C, D)` contracts every mode at once.

# %%
print("1. Operators on exact tensors\n")
a, b = Tensor([1, 2]), Tensor([2, -1])
T = a**3 + b**3 / 2
U = [[1, 1]]

show("a, b", f"{a}, {b}")
show("a * b", a * b)
show("T = a**3 + b**3 / 2", T)
show("T @1@ U, with U = [[1, 1]]", T @1@ U)  # fmt: skip
show("T @3@ b", T @3@ b)  # fmt: skip
show("T(I, a, a)", T(I, a, a))
show("T(a, a, a)", T(a, a, a))
show("T.unfold(1)", T.unfold(1))
show("T.norm()", T.norm())

# %% [markdown]
# The score functions of a density $p$ are $S_m = (-1)^m \nabla^m p / p$. We derive $S_3$ from the
# formula of a Gaussian, which need not be normalised, and compare it with the closed form.

# %%
x = ta.symbol("x", 2)
pdf = sympy.exp(-(x @ x) / 2)
S3 = ta.Density(pdf, x).score(3)
closed_form = x**3 - 3 * (ta.eye(2) * x).symmetrize()

print("\n   The score S3, derived from a density\n")
show("p(x)", pdf)
show("S3", S3)
show("S3 == x**3 - 3 sym(eye * x)", closed_form == S3)

# %% [markdown]
# ## 2. A planted network
#
# If $y$ comes from a network with one hidden layer, $E[y\,S_3(x)]$ is a sum of rank-one tensors,
# one for each hidden unit. `NNLift` reads the units from such moments, then polishes them by least
# squares. No model can bring the test error below the variance of the noise.

# %%
print("\n2. A planted network, recovered by NN-LIFT\n")
problem = ta.datasets.make_network("tanh", d=10, k=3, n=20_000, rng=0)
model = ta.NNLift(n_hidden=3, activation="tanh", random_state=1).fit(problem.X, problem.y)

weight_error = ta.metrics.weight_error(problem, model.A1_, model.b1_, model.a2_)
risk_ratio = ta.metrics.risk_ratio(problem, model.predict(problem.X_test))
show("samples, inputs, hidden units", (*problem.X.shape, model.n_hidden))
show("weight error (worst unit)", f"{weight_error:.4f}")
show("test error / noise variance", f"{risk_ratio:.4f}")

# %% [markdown]
# ## 3. Handwritten digits
#
# Treat the images as a mixture of $k$ spherical Gaussians, with weights $w_i$. Their means span
# $k - 1$ directions around the overall mean, and all variance outside those is noise. We whiten
# within them and append a constant 1, which makes the $k$ means orthogonal. With the noise's share
# removed, the third moment is then $\sum_i \lambda_i v_i^{\otimes 3}$, and $\lambda_i v_i$ is the
# whitened mean number $i$. The labels are used only to score the result.


# %%
def find_prototypes(images: np.ndarray, k: int, rng: int) -> tuple[np.ndarray, ta.Decomposition]:
    """Estimate the k means of a spherical mixture, as rows, from its first three moments."""
    n, d = images.shape
    mean = images.mean(axis=0)
    centred = Tensor(images - mean)
    covariance = ta.moment(centred, 2).dense()

    # Each image's noise level: its mean square outside the k - 1 leading directions.
    leading = ta.whiten(covariance, k - 1)
    outside = centred - centred @ leading @ (covariance @ leading).T
    noise = ta.einsum("ni,ni->n", outside, outside) / (d - k + 1)

    # W whitens the covariance of the means. Its last column is left free for the constant.
    M2 = covariance - np.mean(noise.array) * ta.eye(d)
    W = ta.whiten(M2, k - 1) @ np.eye(k - 1, k)
    z = centred @ W + Tensor(np.ones(n)) * ta.eye(k)[-1]

    M3 = ta.moment(z, 3) - 3 * ((W.T @ W) * (noise @ z / n)).symmetrize()
    found = ta.power_method(M3, rank=k, rng=rng)

    # M2 @ W undoes the whitening.
    offsets = M2 @ W @ found.factors[0] @ ta.diag(found.weights)
    return mean + offsets.T.array, found


def draw(pictures: np.ndarray) -> str:
    """Rows of 64 grey levels from 0 to 16, as 8×8 text pictures side by side."""
    shades = np.array(list("  .+#@"))
    levels = np.clip(pictures / 16 * len(shades), 0, len(shades) - 1).astype(int)
    lines = shades[levels].reshape(-1, 8, 8).swapaxes(0, 1)
    return "\n".join(" ".join("".join(row) for row in line).rstrip() for line in lines)


print("\n3. Ten prototypes of handwritten digits, from moments and the power method alone\n")
images, labels = load_digits(return_X_y=True)
with warnings.catch_warnings(record=True) as doubts:
    warnings.simplefilter("always")
    prototypes, found = find_prototypes(images, k=10, rng=0)
rand_index = adjusted_rand_score(labels, pairwise_distances_argmin(images, prototypes))

print(draw(prototypes), end="\n\n")
show("images, pixels", images.shape)
show("adjusted Rand index", f"{rand_index:.3f}")
show("residual, converged", f"{found.residual:.2f}, {found.converged}")

# %% [markdown]
# Handwriting is not a mixture of spherical Gaussians, so the whitened moment is only roughly a sum
# of orthogonal terms. The residual shows this, and the power method warns of it.

# %%
for doubt in doubts:
    show(doubt.category.__name__, textwrap.fill(str(doubt.message), 56))
if doubts:
    print(
        "\n  Real digits are only roughly a spherical mixture, so whitening cannot make them"
        "\n  quite orthogonal. The prototypes are approximate; the Rand index says how good."
    )
