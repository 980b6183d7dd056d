"""Augmenters, which add synthetic clips inside one training fold."""
