"""Derived data that can always be deleted."""
