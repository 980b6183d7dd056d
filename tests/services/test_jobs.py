"""Background jobs and their registry."""

import threading

import pytest

from earmark.core.errors import EarmarkError
from earmark.services.jobs import Job, JobKind, JobRegistry

TIMEOUT_S = 30


@pytest.fixture
def release_event():
    """An event that blocks work until it is set, at the latest when the test ends."""
    event = threading.Event()
    yield event
    event.set()


def test_job_stores_result():
    job = Job("title", lambda _job: 42)

    job.wait(TIMEOUT_S)

    assert job.result == 42


def test_job_stores_error_message():
    def raise_error(_job):
        raise EarmarkError("message")

    job = Job("title", raise_error)
    job.wait(TIMEOUT_S)

    assert job.error == "message"


def test_job_cancellation_is_not_an_error(release_event):
    def report_after_release(job):
        release_event.wait(TIMEOUT_S)
        job.report_progress("task")
        return 42

    job = Job("title", report_after_release)
    job.cancel_requested = True
    release_event.set()
    job.wait(TIMEOUT_S)

    assert (job.is_running, job.result, job.error) == (False, None, "")


@pytest.mark.parametrize(("second_key", "expected_count"), [(1, 1), (2, 2)])
def test_registry_runs_one_job_per_key(release_event, second_key, expected_count):
    registry = JobRegistry()

    jobs = {
        registry.start_job(JobKind.SCAN, "title", lambda _job: release_event.wait(TIMEOUT_S), key)
        for key in (1, second_key)
    }

    assert len(jobs) == expected_count
    assert set(registry.list_running_jobs()) == jobs


def test_registry_replaces_finished_job():
    registry = JobRegistry()

    for value in (1, 2):
        registry.start_job(JobKind.TRAIN, "title", lambda _job, value=value: value).wait(TIMEOUT_S)

    assert registry.get_job(JobKind.TRAIN).result == 2
