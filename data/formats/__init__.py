"""Readers and writers of external files, with no corpus access."""
