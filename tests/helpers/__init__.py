"""Factories and browser drivers shared by the tests."""
