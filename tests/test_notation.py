import numpy as np
import pandas as pd
import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tensalg import Tensor

a, b = np.array([1.0, 2.0]), np.array([3.0, 5.0])
X, U = np.arange(8.0).reshape(2, 2, 2), np.array([[1.0, 2.0], [0.0, 3.0]])


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    config = Config(HistoryManager={"enabled": False}, Completer={"use_jedi": False})
    own = InteractiveShell(config=config, ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    own.push({"a": a, "b": b, "X": X, "U": U, "D": pd.DataFrame(U), "Tensor": Tensor})
    own.run_cell("%load_ext tensalg").raise_error()
    return own


def value(shell, cell):
    shell.run_cell(cell, silent=True).raise_error()
    return shell.user_ns.pop("found")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("found = a⊗b⊗a", np.einsum("i,j,k", a, b, a)),
        ("found = a ⊗ b + 2 * b ⊗ -a / 4", np.outer(a, b) - np.outer(b, a) / 2),
        ("found = a ⊗ b**2 @ a", np.outer(a, b**2) @ a),
        ("found = X ×₁ U ×₃ U.T", np.einsum("ijk,pi,kq->pjq", X, U, U)),
        ("found = X•₂a ⊗ [1, 2]", np.einsum("ijk,j,l->ikl", X, a, [1, 2])),
        ("found = D ×₂ D", U @ U.T),
        ("found = Tensor(X) @1@ a ⊗ b", np.einsum("ijk,i,l->jkl", X, a, b)),
        ("def f(v):\n    return (v  # ⊗ it's\n        ⊗ v)\nfound = f(a)", np.outer(a, a)),
        ("é = '⊗𝟏'; found = a ⊗ b", np.outer(a, b)),
        ("%time found = a ⊗ b", np.outer(a, b)),
        ("%%time\nfound = a ⊗ b", np.outer(a, b)),
    ],
)
def test_glyphs(shell, cell, expected):
    np.testing.assert_allclose(value(shell, cell), expected)


def test_strings_and_other_magics_are_left_alone(shell, tmp_path):
    assert value(shell, "found = f'a ⊗ {1} ×₁' + '''\n•₂'''") == "a ⊗ 1 ×₁\n•₂"
    shell.run_cell(f"%%writefile {tmp_path / 'note'}\na ⊗ b\n").raise_error()
    assert (tmp_path / "note").read_text(encoding="utf-8") == "a ⊗ b\n"


@pytest.mark.parametrize(
    ("cell", "error", "message"),
    [
        ("a × b", SyntaxError, "needs a mode"),
        ("X ×₀ U", ValueError, "modes count from 1"),
        *((cell, SyntaxError, "each side") for cell in ("a ⊗", "⊗ a", "a ⊗= b", "a^⊗3", "(a •₁)")),
    ],
)
def test_mistakes_are_named(shell, cell, error, message):
    with pytest.raises(error, match=message):
        value(shell, cell)


@pytest.mark.parametrize(
    ("typed", "glyph"), [(r"a \otimes", "⊗"), (r"X \times1", "×₁"), (r"X\bullet2", "•₂")]
)
def test_tab_completion(shell, typed, glyph):
    with provisionalcompleter():
        assert glyph in [found.text for found in shell.Completer.completions(typed, len(typed))]


def test_unloading(shell):
    shell.run_cell("%unload_ext tensalg")
    assert isinstance(shell.run_cell("a ⊗ b").error_before_exec, SyntaxError)
    shell.run_cell("%load_ext tensalg")
    assert value(shell, "found = [2] ⊗ [3]") == [[6]]
