"""Quick models that propose annotations from a few boxes. They are never saved or scored."""
