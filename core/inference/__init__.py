"""Recipes, and the path from a waveform to a calibrated prediction."""
