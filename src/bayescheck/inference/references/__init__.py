"""Posteriors found without MCMC: closed forms, Bayes tables, quadrature, importance sampling."""
