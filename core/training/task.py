"""What a training produces."""

from enum import StrEnum, auto


class Task(StrEnum):
    """`AUTO` is a classifier and, if the corpus has annotated recordings, also a detector."""

    AUTO = auto()
    CLASSIFICATION = auto()
    DETECTION = auto()
