"""A frame-level, multi-label sound event detector: `training.train_detector` fits one, `streaming.Scanner` runs it."""
