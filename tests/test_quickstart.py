"""The quickstart runs, and prints figures that meet its claims."""

import contextlib
import io
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin

import tensalg as ta

SCRIPT = Path(__file__).parents[1] / "tutorials" / "quickstart.py"


@pytest.fixture(scope="module")
def run():
    with contextlib.redirect_stdout(io.StringIO()) as output:
        names = runpy.run_path(str(SCRIPT), run_name="__main__")
    return SimpleNamespace(**names, printed=output.getvalue())


def printed_after(run, label):
    return re.search(rf"^  {re.escape(label)} +(.+)$", run.printed, re.MULTILINE)[1]


def test_exact_results(run):
    assert printed_after(run, "T(I, a, a)") == "Tensor([25, 50])"
    assert printed_after(run, "T(a, a, a)") == "125"
    assert printed_after(run, "S3 == x**3 - 3 sym(eye * x)") == "True"


def test_network_is_recovered(run):
    assert float(printed_after(run, "weight error (worst unit)")) <= 0.1
    assert 1 <= float(printed_after(run, "test error / noise variance")) <= 1.05


def test_digits_are_clustered_and_drawn(run):
    assert float(printed_after(run, "adjusted Rand index")) >= 0.6
    assert run.prototypes.shape == (10, 64)
    assert run.draw(run.prototypes) in run.printed


def test_the_warning_is_shown(run):
    assert [doubt.category for doubt in run.doubts] == [ta.TensalgWarning]
    assert printed_after(run, "TensalgWarning") in str(run.doubts[0].message)


@pytest.mark.parametrize("seed", range(1, 6))
def test_digits_need_no_lucky_seed(run, seed):
    with pytest.warns(ta.TensalgWarning, match="not orthogonal"):
        prototypes, _ = run.find_prototypes(run.images, 10, seed)
    nearest = pairwise_distances_argmin(run.images, prototypes)
    assert adjusted_rand_score(run.labels, nearest) >= 0.6
