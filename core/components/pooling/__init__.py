"""Pooling components, which reduce a sequence of frames to one vector."""
