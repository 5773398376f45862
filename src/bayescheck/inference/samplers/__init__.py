"""MCMC samplers: a density or a model, a plan and a generator in; draws out."""
