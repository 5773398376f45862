"""JAGS model text to a PyMC model. JAGS itself is not needed, and the text is never executed."""

from bayescheck.jags.translate import from_jags

__all__ = ["from_jags"]
