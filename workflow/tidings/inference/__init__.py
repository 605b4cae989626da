"""From data to a posterior: priors, likelihoods, samplers and their checks."""
