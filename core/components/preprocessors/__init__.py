"""Preprocessors, which set the bandwidth, duration and level of the audio that an extractor receives."""
