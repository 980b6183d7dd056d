"""methods.md: a paragraph for each run, written from its stored facts, and the references."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import chain

from earmark.core.diagnostics import list_messages
from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.ranking import ComparisonGroup
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.data.runs import (
    is_detector_run_stale,
    is_run_stale,
    load_comparison_groups,
    load_detector_groups,
    load_runs,
)
from earmark.reporting.detection.summaries import format_test_audio
from earmark.reporting.paper.classifier_methods import (
    describe_classes,
    describe_classifier_run,
    format_estimate,
)
from earmark.reporting.paper.components import describe_component
from earmark.reporting.paper.markdown import escape_markup, join_phrases
from earmark.reporting.paper.references import list_cited_references
from earmark.reporting.summaries import STALE_DIAGNOSTIC

_INTRODUCTION = (
    "Earmark wrote each paragraph from what its run stored. Add where the audio came from and who labelled it, "
    "and check the references against your journal's style."
)
_PACKAGE_FORMATS = frozendict(
    earmark="Earmark {}",
    python="Python {}",
    numpy="NumPy {} (Harris et al., 2020)",
    scipy="SciPy {} (Virtanen et al., 2020)",
    av="PyAV {}",
)


def _describe_software(versions: Mapping[str, str], seed: int) -> str:
    packages = [
        _PACKAGE_FORMATS[name].format(number)
        if name in _PACKAGE_FORMATS
        else escape_markup(f"{name} {number}")
        for name, number in versions.items()
    ]
    text = f"Training used {join_phrases(packages)}, with random seed {seed}"
    current_version = version("earmark")
    if versions.get("earmark") != current_version:
        text += f"; Earmark {current_version} computed the scores from the stored predictions"
    return f"{text}."


def _describe_detector_test(run: DetectorRun) -> Iterator[str]:
    if not run.test.duration_s:
        yield "No audio was held out, so the detector was not tested."
        return
    scores = run.scores
    yield (
        f"It was tested on {format_test_audio(run)} with {format_count(scores.reference_count, 'event')} "
        f"(split: {escape_markup(run.split_name)})."
    )
    if run.test.is_simulated:
        yield "The scenes were mixed from held-out clips and backgrounds, and are not field recordings."
    if run.is_checkpoint_scored:
        yield (
            "The scores are those of a checkpoint that had not seen the test audio; the saved model continued "
            "training on all audio, and was not itself scored."
        )
    yield (
        "A detection was correct if it matched an annotation of its class, one to one, with an intersection over "
        "union of at least 0.3."
    )
    rate = scores.false_alarms_per_hour
    yield (
        f"Event F1 was {format_estimate(scores.event_f1)}, precision {format_estimate(scores.precision)} and "
        f"recall {format_estimate(scores.recall)}, with {rate.value:,.1f} false alarms per hour (95% CI "
        f"{rate.low:,.1f}–{rate.high:,.1f})."
    )
    yield (
        "Confidence intervals follow Korn and Graubard (1998), or are quasi-Poisson for false alarms, with a "
        f"jackknife over {format_count(run.test.cluster_count, 'cluster')} of dependent test audio."
    )


def _describe_detector_run(run: DetectorRun, peers: Sequence[DetectorRun]) -> Iterator[str]:
    recordings_text = format_count(len(run.recording_hashes), "audio file")
    yield f"Sound event detection of {describe_classes(run.labels)} used annotated audio from {recordings_text}."
    yield f"The detector was {describe_component('detector', run.detector_json)}."
    if run.held_out_f1 is None:
        yield f"Its threshold, {run.test.threshold:.2f}, could not be validated on held-out training audio."
    else:
        yield (
            f"Its threshold, {run.test.threshold:.2f}, was chosen on held-out training audio, where event F1 was "
            f"{run.held_out_f1:.1%}."
        )
    if len(peers) > 1:
        rank = 1 + sum((peer.held_out_f1 or 0) > (run.held_out_f1 or 0) for peer in peers)
        yield f"Of {len(peers)} detectors evaluated on the same test audio, it had rank {rank} by that F1."
    yield from _describe_detector_test(run)
    if run.caveat:
        yield escape_markup(run.caveat)


def _format_section(run: Run | DetectorRun, sentences: Sequence[str], is_stale: bool) -> str:
    paragraph = " ".join([*sentences, _describe_software(run.versions, run.seed)])
    blocks = [f"## {escape_markup(run.title)}", paragraph]
    diagnostics = [*run.diagnostics, *([STALE_DIAGNOSTIC] if is_stale else [])]
    if diagnostics:
        items = [f"- {escape_markup(message)}" for message in list_messages(diagnostics)]
        blocks += ["Before you quote it:", "\n".join(items)]
    return "\n\n".join(blocks)


def _iterate_classifier_sections(corpus: CorpusStore, runs: Sequence[Run]) -> Iterator[str]:
    # A run's rank is among all stored runs, so that leaving some out of a report can't hide them.
    ids_by_key: dict[Hashable, list[int]] = {}
    for run in load_runs(corpus):
        ids_by_key.setdefault((run.test_key, run.selection_key), []).append(run.id)
    peers_by_key: dict[Hashable, ComparisonGroup] = {}
    for run in runs:
        key = (run.test_key, run.selection_key)
        if key not in peers_by_key:
            (peers_by_key[key],) = load_comparison_groups(corpus, ids_by_key[key])
        yield _format_section(run, describe_classifier_run(run, peers_by_key[key]), is_run_stale(corpus, run))


def _iterate_detector_sections(corpus: CorpusStore, runs: Sequence[DetectorRun]) -> Iterator[str]:
    peers_by_id = {run.id: peers for peers in load_detector_groups(corpus) for run in peers}
    for run in runs:
        sentences = list(_describe_detector_run(run, peers_by_id[run.id]))
        yield _format_section(run, sentences, is_detector_run_stale(corpus, run))


def build_methods_text(corpus: CorpusStore, runs: Sequence[Run], detector_runs: Sequence[DetectorRun]) -> str:
    """Return the Markdown for the runs, in their order. It names labels, and no file, group or person."""
    sections = chain(
        _iterate_classifier_sections(corpus, runs), _iterate_detector_sections(corpus, detector_runs)
    )
    body = "\n\n".join(sections)
    references = "\n".join(f"- {reference}" for reference in list_cited_references(body))
    return f"# Methods\n\n{_INTRODUCTION}\n\n{body}\n\n## References\n\n{references}\n"
