"""Things done with fits: predict, ask, compare, test the priors, calibrate, fit many groups."""
