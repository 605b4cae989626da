"""Inference of the equation of state itself, from events and pulsars."""
