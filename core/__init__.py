"""Computation, with no database, user interface or environment access."""
