"""Material for a paper: the methods text, its references, and per-clip predictions."""
