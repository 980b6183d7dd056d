"""Fitting and evaluation of recipes, and the resulting runs."""
