"""Waveforms, detectors and the data that they record."""
