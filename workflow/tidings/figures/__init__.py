"""Figures in one style. Each function takes tables or arrays and returns a Figure: none reads a file or a setting."""
