"""Which models export to ONNX, and at which sample rate. This module imports no ONNX library."""

from collections import Counter
from collections.abc import Sequence

from earmark.core.clip import Clip
from earmark.core.components.base import Component
from earmark.core.components.extractors.mel_base import MelExtractor
from earmark.core.errors import EarmarkError
from earmark.core.inference.recipe import Recipe
from earmark.core.tracing.support import is_traceable
lazy from earmark.core.inference.model import BaseModel, Model

EXPORTABLE_METHODS = ("quick", "pretrained", "mfcc", "stft", "dwt", "dwt-b", "centroid")


def select_input_rate_hz(clips: Sequence[Clip], analysis_rate_hz: int) -> int:
    """Return the commonest rate among the training `clips` that reach `analysis_rate_hz`, or else their highest.

    A graph takes audio at this rate, and resamples it as training did. A caller's own resampler would have another
    filter, and would run before the removal of padding. Either changes several percent of the labels.
    """
    clip_counts = Counter(clip.rate_hz for clip in clips)
    return max(
        clip_counts, key=lambda rate_hz: (min(rate_hz, analysis_rate_hz), clip_counts[rate_hz], rate_hz)
    )


def describe_export_refusal(model: BaseModel) -> str:
    """Return why `model` does not export, with the list of what does, or an empty string if it exports."""
    classifier_causes = _list_classifier_causes(model.recipe) if isinstance(model, Model) else []
    detector_causes = _list_causes([model.detector.component]) if model.detector else []
    if not classifier_causes and not detector_causes:
        return ""
    return (
        f"ONNX export does not support this model's {', '.join(classifier_causes + detector_causes)}. "
        f"It supports the detector, and these methods with their own components: {', '.join(EXPORTABLE_METHODS)}."
    )


def require_exportable(model: BaseModel) -> None:
    """Raise `EarmarkError` unless `model` exports."""
    refusal = describe_export_refusal(model)
    if not refusal:
        return
    if model.detector and not describe_export_refusal(model.with_task("detection")):
        refusal += " To export only this model's detector, add `--task detection`."
    raise EarmarkError(refusal)


def _list_classifier_causes(recipe: Recipe) -> list[str]:
    has_variants = len(recipe.list_variants()) > 1
    unused_roles = ("augmenter",) if has_variants else ("augmenter", "view")
    causes = _list_causes([item for item in recipe.iterate_components() if item.role not in unused_roles])
    # Of a transform's two forms, only `transform_bands` is traceable.
    extractor = recipe.extractor
    transforms_bands = isinstance(extractor, MelExtractor) or getattr(extractor, "fast_views", False)
    if has_variants and not transforms_bands:
        causes.append(f"setting views, with the extractor {extractor.name}")
    return causes


def _list_causes(components: list[Component]) -> list[str]:
    return [f"{component.role} {component.name}" for component in components if not is_traceable(component)]
