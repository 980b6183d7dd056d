"""The Corpus page: create, check, back up and restore a corpus, or erase a person from it."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from earmark.core.text import format_count
from earmark.data.backup import is_corpus_empty, restore_backup, write_backup
from earmark.data.corpus import CorpusStore
from earmark.data.erasure import purge_leftovers
from earmark.data.erasure_plan import list_erasable_groups
from earmark.data.integrity import check_integrity, check_leftovers
from earmark.data.leftovers import has_unfinished_erasure
from earmark.data.redaction import GroupMatcher
from earmark.pages.erasure import clear_derived_data
from earmark.pages.session import (
    Session,
    get_config,
    get_corpus,
    get_corpus_name,
    get_session,
    switch_corpus,
)
from earmark.pages.widgets.display import render_table, render_tabs
from earmark.pages.widgets.downloads import render_download_button
from earmark.pages.widgets.job_progress import (
    get_jobs,
    is_job_running,
    render_job_progress,
    start_job_and_rerun,
)
from earmark.pages.widgets.messages import escape_markdown, queue_notice, rerun_with_notice
from earmark.server.corpora import (
    find_empty_corpus,
    get_new_corpus_directory,
    get_shared_corpus,
    list_corpora,
)
from earmark.services.erasure import erase_group, plan_group_erasure
from earmark.services.jobs import Job, JobKind

_MAX_LISTED_FILES = 20


class _RestoreResult(NamedTuple):
    requester: Session
    corpus: CorpusStore
    problems: list[Any]


def render_corpus_page() -> None:
    """Render the tabs for maintenance, for a new corpus and for erasure."""
    with st.container():  # Always present, so that the progress bar doesn't shift and rebuild the tabs.
        _render_restore_progress()
    render_tabs(
        "corpus tabs",
        {
            "Back up and check": _render_maintenance_tab,
            "New corpus": _render_new_corpus_tab,
            "Erase a person": _render_erasure_tab,
        },
    )


def _start_restore(backup_content: bytes, directory: Path) -> None:
    session = get_session()

    def run_restore(job: Job[_RestoreResult]) -> _RestoreResult:
        corpus, problems = restore_backup(io.BytesIO(backup_content), directory, job)
        return _RestoreResult(session, corpus, problems)

    start_job_and_rerun(JobKind.RESTORE, "restoring a backup", run_restore)


def _render_restore_progress() -> None:
    """When the restore ends, open the restored corpus in the tab that requested it."""
    result: _RestoreResult | None = render_job_progress(JobKind.RESTORE)
    if result is None or result.requester is not get_session():
        return
    get_jobs().remove_job(JobKind.RESTORE)
    directories = list_corpora(get_config())
    name = next(
        name for name, directory in directories.items() if directory.resolve() == result.corpus.directory
    )
    switch_corpus(name)
    if result.problems:
        file_names = ", ".join(problem["file"] for problem in result.problems[:_MAX_LISTED_FILES])
        queue_notice(
            f"The backup is damaged. Everything was restored but {format_count(len(result.problems), 'file')}: "
            f"{file_names}. “Check for damage” lists them all, and says what to do.",
            "warning",
        )
    rerun_with_notice(f"Restored the backup. Now working in {name}.")


def _render_new_corpus_tab() -> None:
    config = get_config()
    if not config.offers_other_corpora:
        st.info("This server shares one corpus.")
        return
    st.markdown("Each corpus has its own clips, labels and runs. Switch between them in the sidebar.")
    name = st.text_input("Name", max_chars=60, width=400).strip()
    backup = st.file_uploader("A backup to restore into it (optional)", ["zip"], width=400)
    if not st.button(
        "Restore" if backup else "Create", type="primary", disabled=is_job_running(JobKind.RESTORE)
    ):
        return
    if backup:
        _start_restore(
            backup.getvalue(), find_empty_corpus(config, name) or get_new_corpus_directory(config, name)
        )
    else:
        get_shared_corpus(get_new_corpus_directory(config, name)).list_clips()  # Creates the database.
        switch_corpus(name)
        rerun_with_notice(f"Now working in {name}.")


def _start_integrity_check(corpus: CorpusStore) -> None:
    start_job_and_rerun(JobKind.CHECK, "checking the corpus", lambda job: check_integrity(corpus, job))


def _render_integrity_check(corpus: CorpusStore) -> None:
    if st.button("Check for damage", disabled=is_job_running(JobKind.CHECK)):
        _start_integrity_check(corpus)
    problems = render_job_progress(JobKind.CHECK)
    if problems is None:
        return
    if not problems:
        st.success("Nothing is damaged.")
        return
    render_table(problems)
    is_busy = bool(get_jobs().list_running_jobs())
    if check_leftovers(corpus) and st.button("Remove the leftovers", disabled=is_busy):
        purge_leftovers(corpus)
        _start_integrity_check(corpus)


def _render_maintenance_tab() -> None:
    corpus = get_corpus()
    if not get_config().is_shared:
        st.markdown(escape_markdown(f"This corpus is the folder {corpus.directory}."))
    problems = render_download_button(
        "Download a backup",
        "backup",
        f"{get_corpus_name()}-backup.zip",
        lambda file, job: write_backup(corpus, file, job),
        type="primary",
        help="One file with the audio, labels, history, splits, runs, models and pending recordings.",
    )
    if problems:
        st.warning("This backup is incomplete, so keep your earlier ones. It restores everything but these:")
        render_table(problems)
    _render_integrity_check(corpus)
    if not corpus.list_clips() and is_corpus_empty(corpus):
        backup = st.file_uploader("This corpus is empty. A backup to restore into it", ["zip"], width=400)
        if backup and st.button("Restore here", disabled=is_job_running(JobKind.RESTORE)):
            _start_restore(backup.getvalue(), corpus.directory)


def _clear_derived_state(corpus: CorpusStore) -> None:
    """Release the job results, cached values and session state that may hold erased data."""
    clear_derived_data(corpus)
    switch_corpus(get_corpus_name())


def _render_erasure_tab() -> None:
    corpus = get_corpus()
    st.markdown(
        "Removes a person's audio, rows, history and cached features, and every run and model made with "
        "them. It can't be undone. Backups, exports and models saved elsewhere are not touched."
    )
    is_busy = bool(get_jobs().list_running_jobs())
    busy_help = "Wait for running work to end." if is_busy else None
    if has_unfinished_erasure(corpus):
        st.warning("An erasure was interrupted. If that person is still listed, erase them again.")
        if st.button("Remove what it left behind", disabled=is_busy, help=busy_help):
            purge_leftovers(corpus)
            _clear_derived_state(corpus)
            rerun_with_notice("Removed what the interrupted erasure left behind.")
    group = st.selectbox("Person (group)", list_erasable_groups(corpus), index=None, width=400)
    if not group:
        return
    with st.spinner("Finding this person's clips…"):
        plan = plan_group_erasure(corpus, group)
    paragraphs = [f"This erases {plan.describe()}.", *plan.list_notes()]
    st.warning("\n\n".join(map(escape_markdown, paragraphs)))
    include_ungrouped = plan.has_ungrouped_audio and st.checkbox(
        "Also erase the pending and scanned recordings that name no speaker", key=f"erase ungrouped {group}"
    )
    typed_name = st.text_input("Type the name to confirm", key=f"erase {group}", width=400)
    is_confirmed = GroupMatcher(group).matches(typed_name)
    if st.button("Erase this person", type="primary", disabled=is_busy or not is_confirmed, help=busy_help):
        executed_plan = erase_group(corpus, group, include_ungrouped=include_ungrouped)
        _clear_derived_state(corpus)
        rerun_with_notice(f"Erased {executed_plan.describe()}.")
