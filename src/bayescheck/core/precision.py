"""The precision of the PyMC models that we build and run, whatever PyTensor was set to."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext


@contextmanager
def precision(dtype: str = "float64") -> Iterator[None]:
    """Double, unless a user's model is already built otherwise: single is coarse for a verdict."""
    from pytensor import config

    with nullcontext() if config.floatX == dtype else config.change_flags(floatX=dtype):
        yield
