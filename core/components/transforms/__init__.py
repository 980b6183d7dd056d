"""Transforms, which derive label-preserving variants of a clip."""
