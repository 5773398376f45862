import pytensor
import pytest

pytest.register_assert_rewrite("jags.oracle")


@pytest.fixture
def uncompiled():
    """Evaluate graphs without compiling them."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield
