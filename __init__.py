"""Earmark's Python API. See docs/api.md.

The imports are lazy, so that the CLI and `import earmark` start quickly.
"""

lazy from earmark.api import Corpus, load_model
lazy from earmark.core.annotation import Event
lazy from earmark.core.clip import Clip
lazy from earmark.core.components.extractors.base import Extractor
lazy from earmark.core.components.parameters import Param
lazy from earmark.core.components.registry import register
lazy from earmark.core.errors import EarmarkError
lazy from earmark.core.inference.model import Answer, Model
lazy from earmark.core.training.detector_run import DetectorRun
lazy from earmark.core.training.run import Run

__all__ = [
    "Answer",
    "Clip",
    "Corpus",
    "DetectorRun",
    "EarmarkError",
    "Event",
    "Extractor",
    "Model",
    "Param",
    "Run",
    "load_model",
    "register",
]
