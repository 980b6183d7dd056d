"""Waveforms, and their decoding and encoding."""
