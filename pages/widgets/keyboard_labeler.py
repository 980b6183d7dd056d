"""The keyboard labeler.

The cursor is in the browser. Key presses arrive as a queue that is resent until acknowledged,
so none is lost or applied to another clip, however slow the page.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from earmark.core.defaults import DEFAULT_METHOD
from earmark.core.inference.methods import create_recipe
from earmark.core.opinions import OpinionKind, collect_votes
from earmark.core.training.active_learning import compute_reorder_interval
from earmark.data.corpus import CorpusStore
from earmark.data.key_presses import KeyPress, find_conflicts, save_key_presses
from earmark.data.labeling_plan import get_labeling_settings
from earmark.data.labels import LABEL_KEYS, get_rename_log
from earmark.data.opinions import list_opinions
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_corpus, get_corpus_name, get_session, get_widget_key, get_widget_value
from earmark.pages.widgets.browser_components import load_browser_component
from earmark.pages.widgets.clip_editor import KEYBOARD_LABELER_WIDGET, find_last_edits, render_undo_button
from earmark.pages.widgets.job_progress import POLL_INTERVAL_S, get_jobs
from earmark.pages.widgets.messages import display_errors, escape_markdown
from earmark.pages.widgets.window import get_window_id
from earmark.reporting.figures.style import LabelColors, get_color, get_label_colors
from earmark.server.audio_routes import format_clip_url_prefix
from earmark.services.jobs import JobKind
from earmark.services.label_resolution import compute_suggestions, resolve_suggestions
from earmark.services.labeling import Suggestion
from earmark.services.labeling_queue import (
    QueueName,
    build_queue,
    format_storage_scope,
    is_blind_user,
    list_displayed_clips,
    list_label_keys,
    list_queue_names,
)

_MAX_SENT_CLIPS = 400


def _store_presses(queued_presses: list[KeyPress]) -> dict[str, int]:
    """Store the presses, and return the last stored sequence number of each of their streams."""
    # A cache that saves a transaction on reruns; the corpus holds the authoritative counters.
    acknowledged = get_session().acknowledged_sequences
    new_presses = [press for press in queued_presses if press.sequence > acknowledged.get(press.stream, 0)]
    if new_presses:
        with display_errors():
            save_key_presses(get_corpus(), new_presses)
            acknowledged.update({press.stream: press.sequence for press in new_presses})
    return acknowledged


def _refresh_suggestions() -> list[Suggestion]:
    """Return the latest suggestions, and start a job to recompute them once enough labels have changed."""
    corpus = get_corpus()
    job = get_jobs().get_job(JobKind.LABELING_QUEUE)
    # While a job runs, `partial_results` holds the result of the previous job.
    results: list[Any] = []
    if job:
        results = [job.result] if job.result else job.partial_results
    suggestions = resolve_suggestions(corpus, results[0]) if results else []
    labeled_count = len(corpus.list_labeled_clips())
    new_label_count = len(suggestions) - (len(corpus.list_clips()) - labeled_count)
    is_due = abs(new_label_count) >= compute_reorder_interval(labeled_count - new_label_count)
    if results and results[0].version != get_rename_log(corpus).get_version():
        is_due = True
    if not job or (is_due and not job.is_running and not job.error):
        recipe = create_recipe(DEFAULT_METHOD, weights_directory=get_session().weights_directory)
        new_job = get_jobs().start_job(
            JobKind.LABELING_QUEUE, "suggesting labels", partial(compute_suggestions, corpus, recipe)
        )
        new_job.partial_results = results
    return suggestions


def _render_suggestion_status() -> None:
    job = get_jobs().get_job(JobKind.LABELING_QUEUE)
    if job is None:
        return

    @st.fragment(run_every=POLL_INTERVAL_S)
    def poll_job() -> None:
        if not job.is_running:
            st.rerun()
        st.caption("Working out what to suggest; you can go on labelling.")

    # The job may have finished since `_refresh_suggestions` read it.
    if job.is_running or (job.result and _has_any_label(resolve_suggestions(get_corpus(), job.result))):
        poll_job()
    elif job.error:
        st.caption(escape_markdown(job.error))
    else:
        st.caption("Guesses begin once two labels have two clips each, and are never shown for test clips.")


def _has_any_label(suggestions: Iterable[Suggestion]) -> bool:
    return any(suggestion.label for suggestion in suggestions)


def select_label_colors(labels: Sequence[str]) -> LabelColors:
    """Return the colors of `labels`. The corpus's colors would tell an annotator the order of their first use."""
    if is_blind_user():
        return LabelColors({label: get_color(index) for index, label in enumerate(labels)})
    return get_label_colors(get_corpus())


def _describe_votes(corpus: CorpusStore, clip_id: int) -> str:
    opinions = list_opinions(corpus).get(clip_id, ())
    absent_names = {opinion.annotator for opinion in opinions if opinion.kind == OpinionKind.ABSENCE}
    return " · ".join(
        f"{name}: {' + '.join(labels)}{' (drew no box)' if name in absent_names else ''}"
        for name, labels in collect_votes(opinions).items()
    )


def _serialize_clips(
    queue_name: QueueName, clip_ids: Sequence[int], suggestions: Mapping[int, Suggestion]
) -> list[dict[str, Any]]:
    corpus = get_corpus()
    settings = get_labeling_settings(corpus)
    records = []
    for clip in list_displayed_clips(corpus, queue_name, clip_ids):
        record: dict[str, Any] = {"id": clip.id, "name": clip.name, "label": clip.label}
        # A suggestion would make the label of a doubled clip depend on other people's.
        if clip.id in suggestions and not settings.is_clip_doubled(clip.id):
            record |= {"suggested": suggestions[clip.id].label, "confidence": suggestions[clip.id].confidence}
        if queue_name == QueueName.DISPUTED:
            record["note"] = _describe_votes(corpus, clip.id)
        records.append(record)
    return records


def _serialize_conflict(press: KeyPress) -> dict[str, Any]:
    clip_ids = [press.clip_id] if press.clip_id in get_corpus().get_clips_by_id() else []
    records = _serialize_clips(QueueName.OWN if is_blind_user() else QueueName.ALL, clip_ids, {})
    return {"stream": press.stream, "sequence": press.sequence, "clip": records[0] if records else None}


@st.fragment
def _render_labeler_fragment(queue_name: QueueName, use_suggestions: bool) -> None:
    corpus = get_corpus()
    key = f"{get_widget_key(KEYBOARD_LABELER_WIDGET)} {queue_name}"
    message = (get_widget_value(key) or {}).get("queue") or {}
    queued_presses = [KeyPress(**fields) for fields in message.get("presses", ())]
    open_ids = message.get("openIds", ())
    # One lock keeps the label names and the version of the rename log consistent, and waits for other users once.
    with corpus.open_database():
        acknowledged = _store_presses(queued_presses)
        last_edits = find_last_edits()
        label_names, keys_by_label = list_label_keys(corpus, corpus.list_labels())
        colors = select_label_colors(label_names)
        suggestions = {row.clip.id: row for row in _refresh_suggestions()} if use_suggestions else {}
        queue = build_queue(
            corpus,
            queue_name,
            first_ids=suggestions,
            visited_ids=set(message.get("visitedIds", ())),
            open_ids=open_ids,
        )
        data = {
            "clips": _serialize_clips(queue_name, queue.clip_ids[:_MAX_SENT_CLIPS], suggestions),
            "clipCount": queue.clip_count,
            "waitingCount": queue.waiting_count,
            "takenIds": [clip_id for clip_id in open_ids if clip_id in queue.taken_ids],
            "isBlind": queue_name == QueueName.UNLABELED,
            "labels": label_names,
            "colors": [(label, colors[label]) for label in sorted({*label_names, *keys_by_label})],
            "keys": sorted(keys_by_label.items(), key=lambda item: LABEL_KEYS.index(item[1])),
            "version": get_rename_log(corpus).get_version(),
            "mediaUrl": format_clip_url_prefix(get_corpus_name()),
            "corpusId": format_storage_scope(corpus),
            "windowId": get_window_id(),
            "acknowledged": acknowledged,
            "conflicts": list(map(_serialize_conflict, find_conflicts(corpus, queued_presses))),
        }
    load_browser_component("keyboard_labeler")(key=key, data=data, on_queue_change=lambda: None)
    with st.container():
        if use_suggestions and queue.clip_ids and not _has_any_label(suggestions.values()):
            _render_suggestion_status()
    render_undo_button(last_edits)


def render_keyboard_labeler() -> None:
    """Render the queue selector, the labeler and its undo button."""
    names = list(map(str, list_queue_names()))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
        binding = bind_choice("labeler queue", names[0], names)
        queue_name = QueueName(st.radio("Clips to go through", names, horizontal=True, **binding))
        use_suggestions = not is_blind_user() and st.toggle(
            "Suggest, least certain first",
            **bind_choice("labeler suggests", False),
            disabled=queue_name != QueueName.UNLABELED,
            help="A model learns from your labels as you go, and asks about the clips that teach it most.",
        )
    _render_labeler_fragment(queue_name, use_suggestions and queue_name == QueueName.UNLABELED)


def render_dispute_queue() -> None:
    """Render the labeler for the clips on which annotators disagree. Each key press is a ruling."""
    _render_labeler_fragment(QueueName.DISPUTED, use_suggestions=False)
