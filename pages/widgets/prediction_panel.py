"""Classification of uploaded and spoken sounds, with a form to correct each answer."""

import math
from functools import partial
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from earmark.core.audio.decoding import decode_audio, decode_intervals
from earmark.core.audio.encoding import encode_playback_wav
from earmark.core.errors import DecodeError
from earmark.core.inference.model import (
    Answer,
    AnyModel,
    Model,
)
from earmark.core.text import normalize_label
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.labels import get_current_label_name
from earmark.pages.session import get_corpus, get_widget_key, get_widget_value, reset_widget
from earmark.pages.widgets.display import render_card, render_name_input, render_pagination
from earmark.pages.widgets.explanation import render_waveform_why_button
from earmark.pages.widgets.messages import escape_markdown, rerun_with_notice
from earmark.pages.widgets.microphone import (
    render_simple_recorder,
)
from earmark.pages.widgets.uploads import add_upload, render_uploader
from earmark.services.corrections import add_corrected_file
from earmark.services.prediction import classify_files

_RECORDER_NAME = "prediction recording"
_UPLOADER_NAME = "prediction files"
_MAX_DISPLAYED_CLASSES = 3
_MAX_PLAYBACK_S = 60


class _AudioFile(NamedTuple):
    name: str
    content: bytes


def _keep_spoken_recording() -> None:
    if recording := get_widget_value(get_widget_key(_RECORDER_NAME)):
        add_upload(_UPLOADER_NAME, "spoken.wav", recording.getvalue())
        reset_widget(_RECORDER_NAME)


def render_predictions(form_container: DeltaGenerator, run_id: int, model: AnyModel) -> None:
    """Render the inputs in `form_container`, and the answer of `model` for each file, newest first."""
    with form_container:
        uploads = render_uploader("Drop sound files", _UPLOADER_NAME)
        render_simple_recorder("Or speak", _RECORDER_NAME, _keep_spoken_recording)
    files = list(map(_AudioFile._make, reversed(uploads.items())))
    if not files:
        return
    with form_container:
        group = render_name_input(
            "Speaker or source, for clips that you add", get_corpus().list_groups(), "prediction group"
        )
    displayed_files = render_pagination(files, "predictions")
    predictions = list(classify_files(model, [file.content for file in displayed_files]))
    for file, prediction in zip(displayed_files, predictions, strict=True):
        with render_card(file.name, f"prediction {file.name}", height="content"):
            if isinstance(prediction, DecodeError):
                st.error(escape_markdown(f"{file.name} can't be used: {prediction.reason}."))
                continue
            summary_column, details_column = st.columns(2)
            with summary_column:
                _render_prediction_summary(model, file, prediction)
                render_waveform_why_button(partial(decode_audio, file.content), file.name, run_id)
            with details_column:
                _render_probabilities(prediction)
                _render_correction_form(file, prediction, group)


def _render_prediction_summary(model: AnyModel, file: _AudioFile, prediction: Answer) -> None:
    heading = prediction.verdict
    if prediction.accepted:
        heading += f" ({math.floor(100 * prediction.confidence)}% sure)"
    st.header(escape_markdown(heading), anchor=False)
    waveform = next(decode_intervals(file.content, [(0, _MAX_PLAYBACK_S)]))
    st.audio(encode_playback_wav(waveform))
    if isinstance(model, Model) and waveform.duration_s > max(6, 4 * model.typical_duration_s):
        st.warning(
            "This is far longer than the sounds that the model learnt, and gets one answer for all of it. "
            "To find each sound in it, use “Scan recordings”."
        )


def _render_probabilities(prediction: Answer) -> None:
    if not any(prediction.probabilities.values()):
        return
    if not prediction.familiar:
        st.caption("If it had to be one of them:")
    ranked_classes = sorted(prediction.probabilities.items(), key=lambda item: item[1], reverse=True)
    for label, probability in ranked_classes[:_MAX_DISPLAYED_CLASSES]:
        st.progress(probability, escape_markdown(f"{label}: {probability:.1%}"))


def _render_correction_form(file: _AudioFile, prediction: Answer, group: str | None) -> None:
    corpus = get_corpus()
    default_label = get_current_label_name(corpus, prediction.label) if prediction.familiar else None
    key = f"true label {file.name} {len(file.content)} {default_label}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        true_label = render_name_input("It really is", corpus.list_labels(), key, default_label, width=200)
        if st.button("Add to the corpus", key=f"add {file.name}"):
            spec = ClipSpec(file="", label=normalize_label(true_label), group=normalize_label(group))
            rerun_with_notice(add_corrected_file(corpus, file.name, file.content, spec))
