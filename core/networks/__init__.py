"""Neural networks and their pretrained weights."""
