"""Splits, metrics and confidence intervals."""
