"""Plain-language summaries of an explanation."""

from earmark.core.dsp.masking import Region
from earmark.core.text import format_count
from earmark.services.explanation import MAX_EXPLAINED_DURATION_S, Explanation, Exposure, Neighbor

_EXPOSURE_TEXTS = frozendict(
    {
        Exposure.NONE: "did not learn from this sound.",
        Exposure.CALIBRATION: "did not learn from this clip, but its confidence was set with it.",
        Exposure.COPY: "learnt from a copy of this sound, so its answer is no test.",
        Exposure.TRAINING: "learnt from this very clip, so its answer is no test.",
    }
)
_MIN_NOTABLE_CHANGE = 0.05


def _format_confidence(confidence: float) -> str:
    """Round without reaching 0% or 100%, which the model never claims."""
    if confidence > 0.99:
        return "over 99%"
    return "under 1%" if confidence < 0.01 else f"{confidence:.0%}"


def format_answer(explanation: Explanation) -> str:
    """Return the explained answer, with its confidence."""
    answer = explanation.occlusion.answer
    text = f"Heard as “{answer.label}”, {_format_confidence(answer.confidence)} sure"
    return text if answer.familiar else f"{text}, but turned away as unlike the training clips"


def format_answering_model(explanation: Explanation) -> str:
    """Return which model answered, and what it had seen of the sound."""
    run = explanation.run
    row = explanation.test_row
    subject = f"The saved model of {run.title}"
    if explanation.fold_id is not None:
        subject = f"This is the model that {run.title} tested on this clip, not its saved model. It"
    sentences = [f"{subject} {_EXPOSURE_TEXTS[explanation.exposure]}"]
    if row is not None and run.uses_folds:
        if explanation.fold_id is None:
            label = run.labels[run.test.predicted_classes[row]]
            sentences.append(
                f"In the test, another fold's model heard it as “{label}”; that model can't be rebuilt here."
            )
        if run.test.repeat_count > 1:
            is_correct = run.test.is_correct[run.test.clip_ids == run.test.clip_ids[row]]
            sentences.append(f"The answer was right in {is_correct.sum()} of {len(is_correct)} repeats.")
    if explanation.is_truncated:
        sentences.append(f"All of this is about the first {MAX_EXPLAINED_DURATION_S} s only.")
    return " ".join(sentences)


def format_region(region: Region) -> str:
    """Return the times and frequencies of `region`."""
    digit_count = 2 if region.end_s - region.start_s >= 0.02 else 3
    times = f"{region.start_s:.{digit_count}f} to {region.end_s:.{digit_count}f} s"
    return f"{times}, {round(region.low_hz, -1):,.0f} to {round(region.high_hz, -1):,.0f} Hz"


def format_masking_result(explanation: Explanation) -> str:
    """Return the measured effect of masking the most important region."""
    answer = explanation.occlusion.answer
    region = explanation.occlusion.region
    if region is None:
        return "No single part decides the answer: masking one part at a time never weakened it."
    confidence = region.masked_answer.probabilities[answer.label]
    introduction = f"The part that matters most is {format_region(region.bounds)}. With it masked,"
    if region.masked_answer.label != answer.label:
        return (
            f"{introduction} the answer becomes “{region.masked_answer.label}”, and “{answer.label}” falls "
            f"to {_format_confidence(confidence)}."
        )
    if answer.confidence - confidence >= _MIN_NOTABLE_CHANGE:
        return f"{introduction} the answer stays, but only {_format_confidence(confidence)} sure."
    return f"{introduction} the answer stays, {_format_confidence(confidence)} sure: no one part decides it."


def format_neighbor_summary(explanation: Explanation) -> str:
    """Return how many neighbors share the answer's label, and what was left out of them."""
    neighbors = explanation.neighbors
    label = explanation.occlusion.answer.label
    sentences = ["No other training clip is left in the corpus."]
    if neighbors:
        match_count = sum(neighbor.label == label for neighbor in neighbors)
        verb = "is" if match_count == 1 else "are"
        sentences = [f"{match_count} of these {len(neighbors)} {verb} “{label}”."]
    if explanation.exposure is Exposure.TRAINING:
        sentences.append("The clip itself is left out.")
    if explanation.copy_count:
        copies_text = format_count(explanation.copy_count, "training clip")
        sentences.append(f"Left out for holding this same sound: {copies_text}.")
    return " ".join(sentences)


def format_neighbor(explanation: Explanation, neighbor: Neighbor) -> str:
    """Return the similarity of `neighbor`, and any source that it shares with the explained clip."""
    fields = [f"similarity {neighbor.similarity:.2f}"]
    if clip := explanation.clip:
        if clip.source_recording_sha256 == neighbor.clip.source_recording_sha256:
            fields.append("same recording")
        elif clip.group and clip.group == neighbor.clip.group:
            fields.append("same group")
    if neighbor.clip.label != neighbor.label:
        fields.append("relabelled since")
    return " · ".join(fields)
