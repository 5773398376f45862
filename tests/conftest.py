import pytensor
import pytest
from hypothesis import settings

pytest.register_assert_rewrite("jags.oracle")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def uncompiled():
    """Evaluate graphs without compiling them."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield
