"""Tables, summaries and report sections for detectors."""
