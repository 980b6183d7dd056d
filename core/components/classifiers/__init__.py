"""Classifiers, which map features to a score for each class."""
