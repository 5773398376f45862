"""Regression on a table, by formula."""

from bayescheck.problems.regression.problem import Regression

__all__ = ["Regression"]
