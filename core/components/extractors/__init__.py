"""Extractors, which map a preprocessed window of samples to features."""
