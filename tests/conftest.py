import pytest
from hypothesis import HealthCheck, settings

import tensalg as ta

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def X():
    return ta.Tensor([[[1, 13], [4, 16]], [[2, 14], [5, 17]], [[3, 15], [6, 18]]])
