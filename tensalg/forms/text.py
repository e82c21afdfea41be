"""Plain text for a tensor. Nothing large is built for it."""

import numpy as np

from ..backends.adapted import native
from .base import Form, is_indexed
from .dense import Dense
from .multiply import reads_samples

SHOWN_ENTRIES = 1000


def describe(form: Form) -> str:
    if is_indexed(form):
        from ..indexed.printing import as_text

        return as_text(form.expression)
    kind = "exact" if form.exact else str(form.dtype)
    shown = isinstance(form, Dense) or (form.size <= SHOWN_ENTRIES and not reads_samples(form))
    if library := form.library:
        if shown:
            return f"Tensor({native(form.build())!r})"
        kind = f"{library.name} {kind}"
    if not shown or not form.size:
        return f"<Tensor of shape {form.shape}, {kind}, {form.name}>"
    entries = np.array2string(
        form.build(), separator=", ", prefix="Tensor(", formatter={"object": str}
    )
    return f"Tensor({entries})" if kind in ("exact", "float64") else f"Tensor({entries}, {kind})"
