"""Sound events in streams and long recordings."""
