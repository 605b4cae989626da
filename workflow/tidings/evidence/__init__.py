"""From posteriors to Bayes factors between equations of state."""
