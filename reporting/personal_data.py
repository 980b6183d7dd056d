"""The opt-in parts of the report, which can identify a person."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from earmark.core.audio.encoding import encode_playback_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip
from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.training.diagnostics import (
    GROUP_COLUMN,
    SubgroupScore,
    collect_metadata_columns,
    compute_subgroup_scores,
)
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.reporting.report_blocks import Example
from earmark.reporting.tables import TableRows

_MAX_EXAMPLE_COUNT = 30
MAX_EXAMPLE_DURATION_S = 5.0
_MAX_EXAMPLE_RATE_HZ = 16_000
_MAX_TOTAL_AUDIO_BYTES = 2_000_000
_MAX_SUBGROUP_COUNT = 300


@dataclass(frozen=True, kw_only=True)
class PersonalDataOptions:
    """What the report includes only on request, since voices and diagnoses are personal data.

    Attributes:
        examples: The audio of example clips and events, and spectrograms of test recordings.
        file_names: The names of example clips and recordings.
        group_names: The names of groups and of annotators.
        per_person: The accuracy for each group and, with `group_names`, for each metadata value; and the agreement
            of each pair of annotators.
    """

    examples: bool = False
    file_names: bool = False
    group_names: bool = False
    per_person: bool = False


NO_PERSONAL_DATA = PersonalDataOptions()


def _select_example_rows(predictions: PredictionSet) -> list[int]:
    """Return the most confident errors, then the most confident correct prediction of each class."""
    rows = np.argsort(-predictions.confidence, kind="stable")
    error_rows = rows[~predictions.is_correct[rows]]
    correct_rows = rows[predictions.is_correct[rows]]
    first_indices = np.unique(predictions.targets[correct_rows], return_index=True)[1]
    return [*error_rows[: _MAX_EXAMPLE_COUNT // 2], *correct_rows[first_indices]]


def encode_example_audio(waveform: Waveform) -> str:
    """Return `waveform` as a Base64 WAV file, at a sample rate that keeps the report small."""
    wav_bytes = encode_playback_wav(waveform.with_rate(min(waveform.rate_hz, _MAX_EXAMPLE_RATE_HZ)))
    return base64.b64encode(wav_bytes).decode()


def _format_source(clip: Clip, options: PersonalDataOptions) -> str:
    names = [clip.name if options.file_names else None, clip.group if options.group_names else None]
    return ", ".join(filter(None, names))


def build_examples(corpus: CorpusStore, run: Run, options: PersonalDataOptions) -> list[Example]:
    """Return example test predictions, if `options` permits audio or file names."""
    if not (options.examples or options.file_names):
        return []
    test = run.test
    clips_by_id = corpus.get_clips_by_id()
    row_by_id = {
        test.clip_ids[row]: row for row in _select_example_rows(test) if test.clip_ids[row] in clips_by_id
    }
    examples = []
    audio_size = 0
    for clip_id, row in list(row_by_id.items())[:_MAX_EXAMPLE_COUNT]:
        clip = clips_by_id[clip_id]
        wav_base64 = ""
        if options.examples:
            wav_base64 = encode_example_audio(corpus.load_waveform(clip, MAX_EXAMPLE_DURATION_S))
        audio_size += len(wav_base64)
        if audio_size > _MAX_TOTAL_AUDIO_BYTES:
            break
        description = (
            f"“{run.labels[test.targets[row]]}” heard as “{run.labels[test.predicted_classes[row]]}” "
            f"({test.confidence[row]:.0%} sure) · {clip.duration:.2f} s"
        )
        examples.append(
            Example(description=description, source=_format_source(clip, options), wav_base64=wav_base64)
        )
    return examples


def _anonymize_subgroups(scores: list[SubgroupScore]) -> dict[str, SubgroupScore]:
    """Return the renamed scores by their real names."""
    # They are sorted by accuracy, because alphabetical order would reveal the names.
    scores = sorted(scores, key=lambda score: -score.accuracy.value)
    return {
        score.name: score._replace(name=f"group {number}") for number, score in enumerate(scores, start=1)
    }


def compute_group_aliases(run: Run, clips_by_id: Mapping[int, Clip]) -> dict[str, str]:
    """Return the name that replaces each tested group's in a report without group names."""
    scores = _anonymize_subgroups(compute_subgroup_scores(run, GROUP_COLUMN, clips_by_id))
    return {name: score.name for name, score in scores.items()}


def build_subgroup_tables(
    corpus: CorpusStore, run: Run, options: PersonalDataOptions
) -> dict[str, TableRows]:
    """Return the tables about groups and metadata that `options` permits, by title."""
    clips_by_id = corpus.get_clips_by_id()
    test_clips = [clips_by_id[clip_id] for clip_id in np.unique(run.test.clip_ids) if clip_id in clips_by_id]
    if not options.per_person:
        if options.group_names and run.has_groups:
            groups = sorted({clip.group for clip in test_clips if clip.group})
            return {"Groups tested": [{"group": group} for group in groups]}
        return {}
    if options.group_names:  # Other columns may also hold names, so they require both options.
        columns = list(collect_metadata_columns(test_clips))
    else:
        columns = [GROUP_COLUMN] if run.has_groups else []
    tables = {}
    for column in columns:
        scores = compute_subgroup_scores(run, column, clips_by_id)
        if not options.group_names:
            scores = list(_anonymize_subgroups(scores).values())
        if len(scores) <= _MAX_SUBGROUP_COUNT:
            tables[f"Accuracy by {column}"] = [
                {column: score.name, "test clips": str(score.clip_count), "accuracy": str(score.accuracy)}
                for score in scores
            ]
        else:
            message = f"{len(scores):,} values exceed the limit of {_MAX_SUBGROUP_COUNT}."
            tables[f"Accuracy by {column}"] = [{"omitted": message}]
    return tables
