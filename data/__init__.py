"""Persistence and file formats. All SQL is in this package."""
