"""Naming, annotating and deleting runs, and the choice of runs to compare."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.data.runs import MAX_NAME_LENGTH, MAX_NOTES_LENGTH, delete_run, describe_run
from earmark.pages.choices import ChoiceBinding, bind_choice, get_choice, set_choice
from earmark.pages.session import get_config, get_corpus
from earmark.pages.widgets.display import render_card
from earmark.pages.widgets.messages import display_errors, escape_markdown, rerun_with_notice
from earmark.pages.widgets.run_views import render_provenance
from earmark.reporting.tables import TableRows

_DEFAULT_RUN_COUNT = 3
_MAX_RUN_COUNT = 6


def _bind_run_choice[T](key: str, default: T, titles_by_id: dict[int, str]) -> ChoiceBinding:
    """Bind a widget to the choice `key`. A widget identifies options by title, so a rename replaces it."""
    return bind_choice(key, default, titles_by_id, version=hash(tuple(titles_by_id.items())))


def render_run_selector[AnyRun: (Run, DetectorRun)](ranked_runs: Sequence[AnyRun], key: str) -> list[AnyRun]:
    """Return the runs chosen from `ranked_runs`, in that order. A newly trained run joins the choice."""
    titles_by_id: dict[int, str] = {run.id: run.title for run in ranked_runs}
    newest_id = max(titles_by_id)
    key = f"{key} {ranked_runs[0].test_key[:8]}"
    chosen_ids: Any = get_choice(key)
    if chosen_ids is not None and newest_id > get_choice(f"{key} newest", newest_id):
        set_choice(key, [*chosen_ids[: _MAX_RUN_COUNT - 1], newest_id])
    set_choice(f"{key} newest", newest_id)
    priority_ids = list(dict.fromkeys([ranked_runs[0].id, newest_id, *titles_by_id]))
    default_ids = [run_id for run_id in titles_by_id if run_id in priority_ids[:_DEFAULT_RUN_COUNT]]
    run_ids = st.multiselect(
        "Runs to compare",
        list(titles_by_id),
        format_func=titles_by_id.__getitem__,
        max_selections=_MAX_RUN_COUNT,
        **_bind_run_choice(key, default_ids, titles_by_id),
        placeholder="The first-ranked run",
    )
    return [run for run in ranked_runs if run.id in run_ids] or [ranked_runs[0]]


def render_single_run_selector[AnyRun: (Run, DetectorRun)](
    runs: Sequence[AnyRun], title: str = "Run"
) -> AnyRun:
    """Return one of `runs`. Selectors with the same `title` share the choice."""
    if len(runs) == 1:
        return runs[0]
    titles_by_id = {run.id: run.title for run in runs}
    run_id = st.selectbox(
        title,
        list(titles_by_id),
        format_func=titles_by_id.__getitem__,
        **_bind_run_choice(f"single run {title}", runs[0].id, titles_by_id),
        width=420,
    )
    run = next(run for run in runs if run.id == run_id)
    if run.caveat:
        st.caption(escape_markdown(f"⚠ {run.caveat}"))
    return run


def render_test_set_selector[AnyRun: (Run, DetectorRun)](groups: Sequence[Sequence[AnyRun]]) -> int:
    """Return the index of one of `groups`, which can't be ranked together. A new run selects its own."""
    if len(groups) == 1:
        return 0
    newest_id = max(run.id for runs in groups for run in runs)
    titles_by_key = {runs[0].test_key: _format_test_set(runs) for runs in groups}
    keys = list(titles_by_key)
    default_key = next(runs[0].test_key for runs in groups if any(run.id == newest_id for run in runs))
    selected_key = st.selectbox(
        "Runs on different tests can't be ranked together. Show",
        keys,
        format_func=titles_by_key.__getitem__,
        **bind_choice(
            f"test set {newest_id}", default_key, keys, version=hash(tuple(titles_by_key.values()))
        ),
        width=520,
    )
    return keys.index(selected_key)


def _format_test_set(runs: Sequence[Run | DetectorRun]) -> str:
    run_ids = sorted(run.id for run in runs)
    if len(runs) > _MAX_RUN_COUNT:
        return f"{runs[0].split_name}: {len(runs)} runs, from {run_ids[0]} to {run_ids[-1]}"
    return f"{runs[0].split_name}: run{'s' if len(runs) > 1 else ''} {', '.join(map(str, run_ids))}"


def _render_run_form(run: Run | DetectorRun, key: str) -> None:
    corpus = get_corpus()
    with st.form(f"{key} {run.id} {hash((run.name, run.notes))}", border=False):
        name = st.text_input("Name", run.name, max_chars=MAX_NAME_LENGTH)
        notes = st.text_area("Notes", run.notes, max_chars=MAX_NOTES_LENGTH)
        is_saved = st.form_submit_button("Save", type="primary")
    with st.expander("Delete this run", icon=":material/delete:"):
        st.markdown(
            "This removes the run and its model for good. It still counts among the runs that you tried, so that "
            "the best score isn't flattered."
        )
        is_deleted = st.button(f"Delete run {run.id}", key=f"delete {key} {run.id}")
    with display_errors():
        if is_saved:
            describe_run(corpus, run.id, name=name, notes=notes)
            rerun_with_notice(f"Saved the name and notes of run {run.id}.")
        if is_deleted:
            delete_run(corpus, run.id)
            rerun_with_notice(f"Deleted {run.title}.")


def render_edit_button(run: Run | DetectorRun) -> None:
    """Render a button that opens the run's name, notes and deletion in a dialog, unless the server is read-only."""
    if get_config().is_read_only:
        return
    if st.button("Edit", key=f"edit run {run.id}", type="tertiary", icon=":material/edit:"):
        st.dialog(escape_markdown(run.title))(_render_run_form)(run, "run dialog")


def render_run_details[AnyRun: (Run, DetectorRun)](
    runs: Sequence[AnyRun], build_provenance: Callable[[AnyRun], TableRows]
) -> None:
    """Render the provenance of one of `runs`, beside its name and notes."""
    run = render_single_run_selector(runs)
    provenance_column, form_column = st.columns([3, 2])
    with provenance_column, render_card("How it was made"):
        render_provenance(build_provenance(run))
    with form_column, render_card("Name and notes"):
        if get_config().is_read_only:
            st.text(run.notes or "No notes.")
        else:
            _render_run_form(run, "run form")
