"""Releasing what the server's memory holds of an erased person."""

from earmark.data.corpus import CorpusStore
from earmark.data.erasure import purge_leftovers
from earmark.data.permissions import OWNER, act_as
from earmark.pages.cache import clear_page_cache
from earmark.pages.session import clear_browser_choices
from earmark.pages.widgets.job_progress import get_job_registry
from earmark.pages.widgets.segment_editor import clear_analysis_cache

_JOB_TIMEOUT_S = 20


def clear_derived_data(corpus: CorpusStore) -> None:
    """Stop the jobs of `corpus`, and release the results and cached values that may hold erased data."""
    registry = get_job_registry(corpus.directory)
    running_jobs = registry.list_running_jobs()
    for job in running_jobs:
        job.cancel_requested = True
    for job in running_jobs:
        job.wait(_JOB_TIMEOUT_S)
    if running_jobs:  # They may have cached the erased clips' features again.
        with act_as(OWNER):
            purge_leftovers(corpus)
    registry.clear()
    clear_page_cache(corpus)
    clear_analysis_cache()
    clear_browser_choices()
