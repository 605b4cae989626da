"""Priors, coordinates, MCMC, nested sampling and importance sampling."""
