"""The test in noise on the Compare page, and the noise inputs of the Train page."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from earmark.core.errors import EarmarkError
from earmark.core.evaluation.noise import (
    DEFAULT_SNRS_DB,
    NoiseConfig,
    NoiseTest,
    parse_noise_config,
    select_background_clips,
)
from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.pages.choices import bind_choice
from earmark.pages.session import get_config, get_corpus, get_session
from earmark.pages.widgets.display import render_chart, render_table
from earmark.pages.widgets.job_progress import is_job_running, render_job_progress, start_job_and_rerun
from earmark.pages.widgets.messages import escape_markdown
from earmark.pages.widgets.run_views import render_diagnostics
from earmark.pages.widgets.uploads import save_upload
from earmark.reporting.figures.noise import collect_noise_metrics, plot_noise_metric
from earmark.reporting.noise_records import build_noise_table, format_noise_source
from earmark.services.jobs import Job, JobKind
lazy from earmark.services.noise_testing import evaluate_runs_in_noise

_METRIC_CAPTIONS = frozendict(
    {
        "accuracy": "How often the best guess is right",
        "coverage": "How often it is sure enough to answer",
        "event F1": "How well it finds events",
        "event recall": "How many of the events it finds",
    }
)


def _render_noise_inputs(key: str) -> NoiseConfig | None:
    """Return the entered noise, or None, after a message, while it is incomplete or invalid."""
    file_column, snr_column = st.columns([2, 1])
    upload = file_column.file_uploader("A recording of the noise", key=f"noise file {key}")
    snr_text = snr_column.text_input(
        "How far the sound is above the noise (dB)",
        **bind_choice(f"noise snr {key}", ", ".join(f"{snr_db:g}" for snr_db in DEFAULT_SNRS_DB)),
        help="The signal-to-noise ratio (SNR), over the active part of each clip. At 0 dB the noise is as loud as "
        "the sound.",
    )
    if upload is None:
        background_count = len(select_background_clips(get_corpus().list_labeled_clips()))
        if not background_count:
            st.info("Upload a recording of the noise, or record some clips with the label “background”.")
            return None
        count_text = format_count(background_count, "background clip")
        st.caption(f"Without a recording, the noise comes from this corpus's {count_text}.")
    try:
        return parse_noise_config(save_upload(upload.name, upload.getvalue()) if upload else None, snr_text)
    except EarmarkError as error:
        st.error(escape_markdown(str(error)))
        return None


def render_training_noise_form() -> tuple[NoiseConfig | None, bool]:
    """Render the choice to train in noise. Return the noise, if any, and whether training can start."""
    is_enabled = st.toggle(
        "Train in noise",
        **bind_choice("train in noise", False),
        help="Also learns from copies of the training clips with noise mixed in (data augmentation). The last "
        "quarter of the noise is left for “Test in noise” on Compare.",
    )
    if not is_enabled:
        return None, True
    config = _render_noise_inputs("train")
    return config, config is not None


def render_noise_test(runs: Sequence[Run | DetectorRun]) -> None:
    """Render the inputs and the latest result of a test in noise of `runs`, which share their test audio."""
    st.caption("Mixes noise into the test sounds, to show how the scores fall as the noise gets louder.")
    if get_config().is_read_only:
        st.info(
            "This server is read-only, so it starts no tests. Run `earmark evaluate RUN --noise FILE` instead."
        )
        return
    corpus = get_corpus()
    weights_directory = get_session().weights_directory
    run_ids = [run.id for run in runs]
    job_key = runs[0].test_key
    config = _render_noise_inputs("test")

    def run_tests(noise: NoiseConfig, job: Job[dict[int, NoiseTest]]) -> dict[int, NoiseTest]:
        tests = evaluate_runs_in_noise(
            corpus, run_ids, noise, weights_directory=weights_directory, callback=job
        )
        return dict(zip(run_ids, tests, strict=True))

    is_disabled = config is None or not run_ids or is_job_running(JobKind.NOISE_TEST, job_key)
    if st.button("Test in noise", type="primary", disabled=is_disabled) and config:
        start_job_and_rerun(JobKind.NOISE_TEST, "testing in noise", partial(run_tests, config), job_key)
    tests_by_id = render_job_progress(JobKind.NOISE_TEST, job_key) or {}
    # A run may have been deleted or deselected since the test.
    if tests_by_id := {run_id: test for run_id, test in tests_by_id.items() if run_id in run_ids}:
        _render_results(tests_by_id)


def _render_results(tests_by_id: Mapping[int, NoiseTest]) -> None:
    tests = list(tests_by_id.values())
    render_diagnostics(list(dict.fromkeys([*test.diagnostics for test in tests])))
    metric_names = list({name: None for test in tests for name in collect_noise_metrics(test)})
    columns = st.columns(2)
    for index, metric_name in enumerate(metric_names):
        with columns[index % 2]:
            st.markdown(f"**{_METRIC_CAPTIONS[metric_name]}**")
            render_chart(
                plot_noise_metric(tests, metric_name),
                f"noise {metric_name}",
                alt=f"{metric_name} at each noise level",
            )
    for run_id, test in tests_by_id.items():
        st.caption(escape_markdown(format_noise_source(test)))
        render_table(build_noise_table(test), f"noise-run-{run_id}")
