"""Bytes to named columns: tables, posteriors and strain. It knows no physics."""
