"""Detectors, which find labelled intervals in a stream of samples."""
