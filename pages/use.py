"""The Use page: classify files and live audio, scan recordings, and download the model."""

from functools import partial
from itertools import chain
from typing import Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from earmark.core.annotation import Event
from earmark.core.components.dependencies import ensure_dependencies, list_missing_downloads
from earmark.core.detection.live import LiveListener
from earmark.core.inference.export_support import describe_export_refusal
from earmark.core.inference.model import (
    MODEL_SUFFIX,
    ONNX_SUFFIX,
    STORED_EXAMPLES_WARNING,
    AnyModel,
    Decision,
    Model,
)
from earmark.core.networks.weights import fetch_weights
from earmark.data.corpus import CorpusStore
from earmark.data.runs import (
    has_classifier,
    load_comparison_groups,
    load_detector_groups,
    load_detector_run,
    load_run,
)
from earmark.pages.choices import bind_choice, set_choice
from earmark.pages.session import (
    get_browser_id,
    get_corpus,
    get_session,
)
from earmark.pages.widgets.display import render_card, render_tabs
from earmark.pages.widgets.empty_states import render_if_no_runs
from earmark.pages.widgets.job_progress import render_job_progress, start_job_and_rerun
from earmark.pages.widgets.messages import escape_markdown
from earmark.pages.widgets.microphone import (
    Microphone,
    get_microphone,
    render_microphone_stream,
)
from earmark.pages.widgets.model_settings import (
    load_tuned_model,
    render_classifier_settings,
    render_prediction_settings,
    render_scan_settings,
)
from earmark.pages.widgets.operating_point import render_operating_point
from earmark.pages.widgets.prediction_panel import render_predictions
from earmark.pages.widgets.review_grid import store_queued_reviews
from earmark.pages.widgets.scan_panel import render_example_search, render_model_scan
from earmark.reporting.score_summaries import attach_score_summaries
from earmark.services.jobs import JobKind
from earmark.services.stored_scans import build_model_settings

_MODEL_KEY = "use model"
_MICROPHONE_NAME = "listen"
_MAX_LIVE_EVENTS = 12
_TASKS_BY_TITLE: frozendict[str, Literal["classification", "detection"] | None] = frozendict(
    {"Both": None, "For clips": "classification", "For long recordings": "detection"}
)


def render_use_page() -> None:
    """Render the model selector and one tab for each way to use the model."""
    corpus = get_corpus()
    store_queued_reviews()
    if render_if_no_runs():
        st.header("Meanwhile: find sounds like one example")
        render_example_search()
        return
    titles_by_id = _list_model_titles(corpus)
    run_id = _render_model_selector(titles_by_id)
    model = load_tuned_model(corpus, run_id, None, get_session().weights_directory)
    if isinstance(model, Model) and _render_if_weights_missing(model):
        return
    render_tabs(
        "use tabs",
        {
            "Try it": partial(_render_prediction_tab, run_id),
            "Listen live": partial(_render_live_tab, run_id),
            "Scan recordings": partial(_render_scan_tab, run_id, titles_by_id[run_id]),
            "Find by example": render_example_search,
            "Save the model": partial(_render_download_tab, run_id),
        },
    )


def _list_model_titles(corpus: CorpusStore) -> dict[int, str]:
    """Return the title of each run by ID: the ranked classifiers, then the ranked lone detectors."""
    titles_by_id = {
        run.id: f"{run.title}, with a detector" if run.detector_run else run.title
        for comparison in load_comparison_groups(corpus)
        for run in comparison.runs
    }
    for detector_run in chain.from_iterable(load_detector_groups(corpus)):
        titles_by_id.setdefault(detector_run.id, detector_run.title)
    return titles_by_id


def _render_model_selector(titles_by_id: dict[int, str]) -> int:
    best_id = next(iter(titles_by_id))
    run_id: int = st.selectbox(
        "Model",
        list(titles_by_id),
        format_func=titles_by_id.__getitem__,
        **bind_choice(_MODEL_KEY, best_id, titles_by_id, version=hash(tuple(titles_by_id.values()))),
        width=520,
    )
    set_choice(_MODEL_KEY, run_id)  # Even the default is kept, so that a new run never replaces it unnoticed.
    if run_id != best_id:
        st.caption(escape_markdown(f"First in the ranking is {titles_by_id[best_id]}."))
    return run_id


def _render_if_weights_missing(model: Model) -> bool:
    """Offer to download missing weights, as after a move to another machine, and return whether any are."""
    components = [model.recipe.extractor, model.recipe.classifier]
    downloads = list_missing_downloads(components)
    if not downloads:
        ensure_dependencies(components)
        return False
    download = downloads[0]
    if st.button(f"Download {download.repository_id} ({download.size_mb} MB), which this model builds on"):
        start_job_and_rerun(JobKind.FETCH_WEIGHTS, "downloading", partial(fetch_weights, download))
    render_job_progress(JobKind.FETCH_WEIGHTS)
    return True


def _render_cards(form_title: str) -> tuple[DeltaGenerator, DeltaGenerator]:
    """Return two cards, side by side: one for a tab's form, and one for the model's settings."""
    form_column, settings_column = st.columns([2, 3])
    with form_column:
        form_card = render_card(form_title)
    with settings_column:
        return form_card, render_card("What to expect")


def _render_prediction_tab(run_id: int) -> None:
    form_card, settings_card = _render_cards("Sounds to name")
    with settings_card:
        model = render_prediction_settings(run_id)
    render_predictions(form_card, run_id, model)


def _render_scan_tab(run_id: int, run_title: str) -> None:
    form_card, settings_card = _render_cards("Recordings to scan")
    with settings_card:
        model, aim = render_scan_settings(run_id)
    render_model_scan(
        form_card, build_model_settings(model, run_title, aim, run_id=run_id, owner=get_browser_id()), model
    )


def _render_live_tab(run_id: int) -> None:
    form_card, settings_card = _render_cards("Microphone")
    with settings_card:
        model = render_scan_settings(run_id).model
    with form_card:
        _render_live_listener(model)


def _render_live_listener(model: AnyModel) -> None:
    microphone = get_microphone(_MICROPHONE_NAME)
    render_microphone_stream(
        _MICROPHONE_NAME, partial(LiveListener, model), "Start listening", _render_live_events
    )
    if not microphone.is_open and microphone.request_time is None:
        _render_live_events(microphone)


def _format_live_event(event: Event) -> str:
    decision = Decision.from_flags(accepted=event.accepted, familiar=event.familiar)
    if decision == Decision.ACCEPTED:
        return f"{event.start:.1f} s: **{escape_markdown(event.label)}** ({event.confidence:.0%})"
    return f"{event.start:.1f} s: :gray[{decision}]"


def _render_live_events(microphone: Microphone) -> None:
    if microphone.is_open:
        microphone.render_level_meter()
    listener: LiveListener | None = microphone.consumer
    if listener is None:
        return
    if listener.error:
        st.error(escape_markdown(listener.error))
    latest_events = reversed(listener.events[-_MAX_LIVE_EVENTS:])
    with st.container(key="live-events"):
        st.markdown("  \n".join(map(_format_live_event, latest_events)))


def _render_download_tab(run_id: int) -> None:
    corpus = get_corpus()
    model = load_tuned_model(corpus, run_id, None, get_session().weights_directory)
    form_card, settings_card = _render_cards("The model file")
    with settings_card:
        if isinstance(model, Model):
            st.markdown("**For clips**")
            model = render_classifier_settings(run_id, shows_clip_scores=True).model
        if detector_run := load_detector_run(corpus, run_id):
            st.markdown("**For long recordings**")
            model = render_operating_point(detector_run, model).model
    with form_card:
        _render_model_download(run_id, model)


def _render_model_download(run_id: int, model: AnyModel) -> None:
    corpus = get_corpus()
    is_classifier = has_classifier(corpus, run_id)
    file_stem = f"{load_run(corpus, run_id).method if is_classifier else 'detector'}-{run_id}"
    file_name = file_stem + MODEL_SUFFIX
    model = attach_score_summaries(corpus, run_id, model)
    st.markdown(
        "One file with the recipe, labels, weights, calibration, the chosen threshold and its test score. It "
        "holds no names of files or people, other than any in your labels."
    )
    if model.stores_training_examples:
        st.warning(STORED_EXAMPLES_WARNING)
    st.download_button("Download the model", model.to_bytes, file_name, type="primary", on_click="ignore")
    commands = [
        f"earmark scan {file_name} recordings/",
        f"earmark evaluate {file_name} new-recordings/",
        f"earmark listen {file_name}",
        f"earmark serve {file_name}",
    ]
    if is_classifier:
        commands.insert(0, f"earmark predict {file_name} sound.wav")
    st.code("\n".join(commands), "bash", wrap_lines=True)
    call = 'classify("sound.wav").verdict' if is_classifier else 'scan("recording.wav")'
    st.code(f'import earmark\n\nprint(earmark.load_model("{file_name}").{call})', "python", wrap_lines=True)
    _render_onnx_download(model, file_stem + ONNX_SUFFIX)


def _render_onnx_download(model: AnyModel, file_name: str) -> None:
    st.markdown("**Without Earmark**  \nThe same model, for an app, a web page or a device.")
    if isinstance(model, Model) and model.detector:
        title = st.radio(
            "Parts to include",
            list(_TASKS_BY_TITLE),
            horizontal=True,
            help="The classifier names clips, and the detector scans long recordings. One part alone runs faster.",
        )
        if task := _TASKS_BY_TITLE[title]:
            model = model.with_task(task)
    if refusal := describe_export_refusal(model):
        st.info(escape_markdown(refusal))
        return
    st.download_button(
        "Download as ONNX",
        model.to_onnx_bytes,
        file_name,
        on_click="ignore",
        help="One self-contained graph from float32 mono samples to the answer, for any ONNX runtime. Its "
        "metadata holds the sample rate and the labels.",
    )
