"""Probability only: families of likelihoods, and the models that are built from them."""
