"""A button and a dialog that show why a classifier gives its answer for one sound."""

from collections.abc import Callable
from functools import partial
from typing import override

import streamlit as st

from earmark.core.audio.encoding import encode_playback_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip
from earmark.core.progress import ProgressCallback
from earmark.data.runs import has_classifier, list_run_ids, load_comparison_groups
from earmark.pages.session import get_corpus, get_session
from earmark.pages.widgets.display import render_chart
from earmark.pages.widgets.messages import display_errors, escape_markdown
lazy from earmark.pages.widgets.audio_player import (  # It imports this module.
    format_clip_caption,
    render_player,
)
lazy from earmark.reporting.explanation_summaries import (
    format_answer,
    format_answering_model,
    format_masking_result,
    format_neighbor,
    format_neighbor_summary,
)
lazy from earmark.reporting.figures.explanation import plot_occlusion_map
lazy from earmark.services.explanation import Explanation, Exposure, explain_clip, explain_waveform

_NEIGHBOR_COLUMN_WIDTHS = (3, 2)

type _Explainer = Callable[..., Explanation]  # Takes a run ID, `weights_directory` and `callback`.


class _ProgressBar(ProgressCallback):
    """Shows progress in the script's thread, where closing the dialog or leaving the page interrupts the work."""

    def __init__(self) -> None:
        self.placeholder = st.empty()

    @override
    def on_progress(self, task: str, completed: float, total: float) -> None:
        self.placeholder.progress(min(1.0, completed / total), task)


def _render_button(key: str, run_id: int | None) -> bool:
    corpus = get_corpus()
    if not any(run_id in (None, other) and has_classifier(corpus, other) for other in list_run_ids(corpus)):
        return False
    return st.button(
        "Why?",
        key=f"why {key}",
        type="tertiary",
        icon=":material/troubleshoot:",
        help="Show which part of the sound decides the answer, and the most similar training clips.",
    )


def render_why_button(clip: Clip, key: str, run_id: int | None = None) -> None:
    """Render a button that explains the answer for `clip`. Nothing is rendered without a classifier.

    Args:
        run_id: None offers every classifier, starting with the recommended one.
    """
    if _render_button(f"{key} {clip.id}", run_id):
        _show_dialog(partial(explain_clip, get_corpus(), clip=clip), run_id)


def render_waveform_why_button(load_waveform: Callable[[], Waveform], key: str, run_id: int) -> None:
    """Render a button that explains the answer for a sound from outside the corpus, loaded after the click."""
    if _render_button(key, run_id):
        with display_errors():
            _show_dialog(partial(explain_waveform, get_corpus(), waveform=load_waveform()), run_id)


@st.dialog("Why this answer?", width="large")
def _show_dialog(explain: _Explainer, run_id: int | None) -> None:
    if run_id is None:
        titles = {run.id: run.title for group in load_comparison_groups(get_corpus()) for run in group.runs}
        run_id = st.selectbox("Model", list(titles), format_func=titles.__getitem__, width=420)
    progress_bar = _ProgressBar()
    with display_errors():
        try:
            explanation = explain(
                run_id, weights_directory=get_session().weights_directory, callback=progress_bar
            )
        finally:
            progress_bar.placeholder.empty()
        _render_explanation(explanation)


def _render_explanation(explanation: Explanation) -> None:
    heading = f"**{escape_markdown(format_answer(explanation))}**"
    if explanation.clip:
        heading += f" · {escape_markdown(format_clip_caption(explanation.clip))}"
    st.markdown(heading)
    model_text = escape_markdown(format_answering_model(explanation))
    if explanation.exposure in (Exposure.TRAINING, Exposure.COPY):
        st.warning(model_text)
    else:
        st.markdown(model_text)
    map_column, neighbor_column = st.columns(_NEIGHBOR_COLUMN_WIDTHS, gap="large")
    with map_column:
        _render_occlusion(explanation)
    with neighbor_column:
        _render_neighbors(explanation)


def _render_occlusion(explanation: Explanation) -> None:
    result_text = format_masking_result(explanation)
    st.markdown(
        "**What decides it**",
        help="Occlusion sensitivity: each part of the sound is turned down to the background in turn, and "
        "the model answers again. The colour is the change in the log-odds of the answer.",
    )
    st.markdown(escape_markdown(result_text))
    render_chart(plot_occlusion_map(explanation.waveform, explanation.occlusion), "why", alt=result_text)
    waveforms = {"The whole sound": explanation.waveform}
    if region := explanation.occlusion.region:
        waveforms |= {"Only the outlined part": region.isolated, "With that part masked": region.masked}
    for title, waveform in waveforms.items():
        title_column, player_column = st.columns([2, 3], vertical_alignment="center")
        title_column.markdown(title)
        player_column.audio(encode_playback_wav(waveform), alt=title)


def _render_neighbors(explanation: Explanation) -> None:
    st.markdown(
        "**The most similar training clips**",
        help="Nearest neighbours, by the cosine similarity of the standardized features that this model uses.",
    )
    st.markdown(escape_markdown(format_neighbor_summary(explanation)))
    for neighbor in explanation.neighbors:
        with st.container(gap="xxsmall"):
            details = escape_markdown(format_neighbor(explanation, neighbor))
            st.markdown(f"**{escape_markdown(neighbor.label)}** · {details}")
            st.caption(escape_markdown(format_clip_caption(neighbor.clip)))
            render_player(neighbor.clip)
