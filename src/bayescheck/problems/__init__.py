"""Data plus priors. Each problem gives its PyMC model, samplers, reference and predictions."""
