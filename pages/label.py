"""The Label page: keyboard and bulk labeling, suggestions, and checks of existing labels."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

import streamlit as st

from earmark.core.clip import Clip
from earmark.core.defaults import DEFAULT_METHOD
from earmark.core.inference.methods import MOST_ACCURATE_METHOD, create_recipe
from earmark.core.inference.recipe import Recipe
from earmark.core.opinions import resolve_opinions
from earmark.core.text import format_count
from earmark.data.corpus import CorpusStore
from earmark.data.edits import accept_suggestions, rename_labels
from earmark.data.labels import list_verified_clip_ids, verify_label
from earmark.data.opinions import list_opinions
from earmark.pages.cache import cache_page_value
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus, get_session, get_widget_key, reset_widget
from earmark.pages.widgets.audio_player import format_clip_caption, render_player, render_playlist
from earmark.pages.widgets.clip_editor import create_inline_editor, render_clip_editor, render_undo_button
from earmark.pages.widgets.clip_table import render_clip_table
from earmark.pages.widgets.display import render_table, render_tabs
from earmark.pages.widgets.empty_states import render_if_no_clips
from earmark.pages.widgets.job_progress import is_job_running, render_job_progress, start_job_and_rerun
from earmark.pages.widgets.keyboard_labeler import render_keyboard_labeler
from earmark.pages.widgets.messages import escape_markdown, rerun_with_notice
from earmark.pages.widgets.window import get_window_id
from earmark.services.jobs import JobKind
from earmark.services.label_resolution import (
    compute_suggestions,
    compute_suspects,
    resolve_suggestions,
    resolve_suspects,
)
from earmark.services.labeling import Suggestion, find_quality_problems
from earmark.services.labeling_queue import is_blind_user

_SELECTION_WIDGET = "label"
_RENAME_WIDGET = "rename"


def render_label_page() -> None:
    """Render one tab for each way to set or check labels."""
    if render_if_no_clips():
        return
    if is_blind_user():
        render_keyboard_labeler()
        return
    render_tabs(
        "label tabs",
        {
            # The labeler renders its own undo button, which must update with each key press.
            "Keyboard": render_keyboard_labeler,
            "Many at a time": partial(_render_with_undo, _render_bulk_tab),
            "Suggestions": partial(_render_with_undo, _render_suggestions_tab),
            "Check my labels": partial(_render_with_undo, _render_suspects_tab),
            "Faulty clips": partial(_render_with_undo, _render_quality_tab),
            "Rename and merge": partial(_render_with_undo, _render_rename_tab),
        },
    )


def _render_with_undo(render_content: Callable[[], None]) -> None:
    render_undo_button()
    render_content()


def _render_bulk_tab() -> None:
    filtered_clips, selected_clips = render_clip_table(_SELECTION_WIDGET, allow_multiple=True)
    if len(selected_clips) == 1:
        render_player(selected_clips[0], autoplay=True)
    if st.checkbox(
        f"Select all that pass the filters: {format_count(len(filtered_clips), 'clip')}",
        key=get_widget_key(_SELECTION_WIDGET),
    ):
        selected_clips = filtered_clips
    if selected_clips:
        render_clip_editor(selected_clips, _SELECTION_WIDGET)
    else:
        st.caption("Tick rows to change their label or group, or to delete them.")


def _render_rename_tab() -> None:
    corpus = get_corpus()
    clip_counts = Counter(label for clip in corpus.list_clips() for label in clip.labels)
    # A misspelled label may occur only in ties.
    opinions = [*rows for rows in list_opinions(corpus).values()]
    clip_counts.update(dict.fromkeys((*opinion.labels for opinion in opinions), 0))
    key = get_widget_key(_RENAME_WIDGET)
    form_column, table_column = st.columns(2)
    with form_column:
        old_labels = st.multiselect("Labels to rename or merge", sorted(clip_counts), key=key)
        new_label = st.text_input(
            "New name", help="The name of another label merges them into it.", key=f"{key} new"
        )
        is_merge = len(old_labels) > 1 or new_label in clip_counts
        # The key preserves a click during which the typed name arrives and changes the title.
        if st.button(
            "Merge" if is_merge else "Rename", key="rename", type="primary", disabled=not old_labels
        ):
            changed_count = rename_labels(corpus, old_labels, new_label, get_window_id())
            reset_widget(_RENAME_WIDGET)
            rerun_with_notice(f"{format_count(changed_count, 'clip')} now labelled “{new_label.strip()}”.")
    with table_column:
        render_table([{"label": label, "clips": clip_counts[label]} for label in sorted(clip_counts)])


def _render_method_selector(key: str) -> Recipe:
    method_name = st.radio(
        "Model",
        (DEFAULT_METHOD, MOST_ACCURATE_METHOD),
        captions=["Nothing to download", "More accurate; downloads 151 MB once"],
        horizontal=True,
        **bind_choice(key, DEFAULT_METHOD),
    )
    return create_recipe(method_name, weights_directory=get_session().weights_directory)


def _render_suggestions_tab() -> None:
    corpus = get_corpus()
    st.markdown(
        "A model learns from the labels so far and suggests the rest. Listen to a few, then accept its "
        "confident ones."
    )
    recipe = _render_method_selector("suggestion method")
    if st.button("Suggest labels", disabled=is_job_running(JobKind.SUGGESTIONS)):
        start_job_and_rerun(
            JobKind.SUGGESTIONS, "suggesting labels", partial(compute_suggestions, corpus, recipe)
        )
    result = render_job_progress(JobKind.SUGGESTIONS)
    if result is None:
        return
    unlabeled_ids = {clip.id for clip in corpus.list_clips() if not clip.labels}
    unlabeled_ids -= {key for key, rows in list_opinions(corpus).items() if resolve_opinions(rows).is_tie}
    suggestions_by_label = defaultdict(list)
    for suggestion in resolve_suggestions(corpus, result):
        if suggestion.label and suggestion.is_accepted and suggestion.clip.id in unlabeled_ids:
            suggestions_by_label[suggestion.label].append(suggestion)
    if not suggestions_by_label:
        st.info("There are no confident suggestions. Label more clips by keyboard, then try again.")
        return
    label = st.selectbox(
        "Suggested label",
        sorted(suggestions_by_label),
        format_func=lambda name: f"{name} ({len(suggestions_by_label[name]):,})",
        **bind_choice(
            "suggested label",
            min(suggestions_by_label),
            suggestions_by_label,
            version=hash(tuple(map(len, suggestions_by_label.values()))),
        ),
    )
    _render_suggestions(label, suggestions_by_label[label])


def _render_suggestions(label: str, suggestions: list[Suggestion]) -> None:
    sorted_suggestions = sorted(suggestions, key=lambda suggestion: suggestion.confidence)
    confidence_by_id = {suggestion.clip.id: suggestion.confidence for suggestion in sorted_suggestions}
    st.caption(
        "Least certain first. Accepted labels are marked as suggested, and stay out of test sets until "
        "you confirm them."
    )
    render_playlist(
        list(confidence_by_id),
        f"suggested {label}",
        lambda clip: f"{clip.name} · {confidence_by_id[clip.id]:.0%} sure",
    )
    if st.button(escape_markdown(f"Accept all {len(suggestions):,} as “{label}”"), type="primary"):
        accepted_count = accept_suggestions(
            get_corpus(), dict.fromkeys(confidence_by_id, label), get_window_id()
        )
        rerun_with_notice(f"Accepted {format_count(accepted_count, 'suggestion')}.")


def _render_suspects_tab() -> None:
    corpus = get_corpus()
    st.markdown("Finds clips whose label a model that never heard them doubts.")
    recipe = _render_method_selector("suspect method")
    if st.button("Check my labels", type="primary", disabled=is_job_running(JobKind.SUSPECTS)):
        start_job_and_rerun(JobKind.SUSPECTS, "checking labels", partial(compute_suspects, corpus, recipe))
    result = render_job_progress(JobKind.SUSPECTS)
    if result is None:
        return
    verified_ids = list_verified_clip_ids(corpus)
    suspects_by_id = {
        suspect.clip.id: suspect
        for suspect in resolve_suspects(corpus, result)
        if suspect.clip.id not in verified_ids
    }
    st.markdown(f"**{format_count(len(suspects_by_id), 'label')} to listen to**, likeliest mistake first.")

    def format_caption(clip: Clip) -> str:
        suggested_label = suspects_by_id[clip.id].suggested_label
        hint = (
            f"sounds like “{suggested_label}”" if suggested_label else "a test clip, so the guess is hidden"
        )
        return f"{format_clip_caption(clip)} · {hint}"

    render_controls = create_inline_editor(
        "suspect", lambda clip: verify_label(corpus, clip.id, clip.label or "")
    )
    render_playlist(list(suspects_by_id), "suspects", format_caption, render_controls)


@cache_page_value
def _describe_quality_problems(corpus: CorpusStore) -> dict[int, str]:
    """Return the problems of each affected clip as text, by clip ID."""
    reasons_by_id = defaultdict(list)
    for clip, reason in find_quality_problems(corpus.list_clips()):
        reasons_by_id[clip.id].append(reason)
    return {clip_id: "; ".join(reasons) for clip_id, reasons in reasons_by_id.items()}


def _render_quality_tab() -> None:
    problems_by_id = _describe_quality_problems(get_corpus())
    st.markdown(f"Copies, clipped and nearly silent clips: {len(problems_by_id):,} found.")
    render_playlist(
        list(problems_by_id),
        "quality problems",
        lambda clip: f"{format_clip_caption(clip)} · {problems_by_id[clip.id]}",
        create_inline_editor("quality problem"),
    )
