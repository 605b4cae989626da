"""Forecasts: which equation of state wins for sources and populations that are eccentric."""
