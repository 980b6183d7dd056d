"""Widgets and panels that pages are built from."""
