"""Noise from a file or from a corpus's background clips, and the part of it that a test may use."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.core.arguments import translate_os_errors
from earmark.core.audio.blocks import regroup_blocks
from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip, unify_group_spellings
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.dsp.noise_matching import remove_shared_noise
from earmark.core.dsp.noise_mixing import MIN_NOISE_DURATION_S, NoiseSource
from earmark.core.errors import DecodeError, EarmarkError
from earmark.core.evaluation.noise import (
    SEEN_NOISE_CODE,
    NoiseConfig,
    select_background_clips,
    select_test_backgrounds,
)
from earmark.core.files import compute_sha256
from earmark.data.cache.noisy_features import iterate_clip_waveforms
from earmark.data.clips import read_all_clips
from earmark.data.corpus import CorpusStore, cache_per_revision

_SEGMENT_S = 30
_MAX_SEGMENT_COUNT = 10
_MAX_NOISE_S = _SEGMENT_S * _MAX_SEGMENT_COUNT
_MAX_COMPARED_S = 600
_MAX_RATE_HZ = 96_000  # Bounds the memory of a source.
_MIN_REMOVED_S = 0.05


class SelectedNoise(NamedTuple):
    """The noise of a test, and the qualifications that follow from its origin."""

    source: NoiseSource
    diagnostics: list[Diagnostic]


@dataclass(frozen=True, kw_only=True)
class TrainingAudio:
    """The audio that a model has seen.

    Attributes:
        clips: Those that it was fitted or calibrated on.
        mixed_clips: The background clips that training in noise mixes in.
        mixed_segments: The parts of noise files that training mixed in.
    """

    clips: Collection[Clip] = ()
    mixed_clips: Collection[Clip] = ()
    mixed_segments: Sequence[Waveform] = ()


@cache_per_revision
def read_clips_by_id(corpus: CorpusStore) -> dict[int, Clip]:
    """Return all clips by ID, with the deleted ones, which an earlier run may have used."""
    with corpus.open_database() as db:
        return {clip.id: clip for clip in unify_group_spellings(read_all_clips(db))}


def _limit_rate(waveform: Waveform) -> Waveform:
    return waveform.with_rate(min(waveform.rate_hz, _MAX_RATE_HZ))


def load_noise_file(path: Path) -> NoiseSource:
    """Return the audible noise in `path`; of a long file, up to five minutes in evenly spaced segments."""
    segments: list[Waveform] = []
    stride = 1
    try:
        with translate_os_errors(path):
            blocks = stream_audio(path)
            first_block = next(blocks)
            long_blocks = regroup_blocks(chain([first_block], blocks), _SEGMENT_S * first_block.rate_hz)
            for index, block in enumerate(block for block in long_blocks if np.ptp(block.samples) > 0):
                if index % stride == 0:
                    segments.append(_limit_rate(block))
                if len(segments) > _MAX_SEGMENT_COUNT:
                    segments = segments[::2]
                    stride *= 2
    except DecodeError as error:
        raise EarmarkError(f"The noise file {path.name} can't be used: {error.reason}.") from None
    source = NoiseSource.from_waveforms(segments)
    if not source.segments:
        raise EarmarkError(
            f"The noise file must hold at least {MIN_NOISE_DURATION_S} s of sound; {path.name} is silent or shorter."
        )
    return source


def _limit_clips(clips: Sequence[Clip], max_duration_s: float, max_clip_s: float) -> list[Clip]:
    """Return the first `clips`, each cut to `max_clip_s`, that together reach `max_duration_s`."""
    clips = [clip._replace(end=min(clip.end, clip.start + max_clip_s)) for clip in clips]
    offsets_s = accumulate((clip.duration for clip in clips), initial=0.0)
    return [clip for clip, offset_s in zip(clips, offsets_s, strict=False) if offset_s < max_duration_s]


def load_background_noise(corpus: CorpusStore, clips: Sequence[Clip]) -> NoiseSource:
    """Return the audible noise in a fixed sample of `clips`, of about five minutes. It may have no segments."""
    shuffled_clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]
    max_clip_s = max(_SEGMENT_S, _MAX_NOISE_S / max(1, len(clips)))
    pairs = iterate_clip_waveforms(corpus, _limit_clips(shuffled_clips, _MAX_NOISE_S, max_clip_s))
    return NoiseSource.from_waveforms(_limit_rate(waveform) for _, waveform in pairs)


def select_background_noise(corpus: CorpusStore | None, training_audio: TrainingAudio) -> SelectedNoise:
    """Return the background clips of `corpus` that depend least on `training_audio`."""
    backgrounds = select_background_clips(corpus.list_labeled_clips()) if corpus else []
    if corpus is None or not backgrounds:
        raise EarmarkError(
            "There is no noise to mix in: no clip of the corpus is labelled “background”. Record or import some, "
            "or give a noise file (--noise FILE)."
        )
    clips, diagnostics = select_test_backgrounds(
        backgrounds, training_audio.clips, training_audio.mixed_clips
    )
    source = load_background_noise(corpus, clips)
    if not source.segments:
        raise EarmarkError(
            f"The background clips that a test may use are silent, or shorter than {MIN_NOISE_DURATION_S} s. "
            "Give a noise file (--noise FILE)."
        )
    return SelectedNoise(source, diagnostics)


def _select_file_noise(
    path: Path, corpus: CorpusStore | None, training_audio: TrainingAudio
) -> SelectedNoise:
    """Return the noise in `path`, without the intervals that occur in `training_audio`, if any others remain."""
    source = load_noise_file(path)
    sha256 = compute_sha256(path)
    same_file_clips = [
        clip
        for clip in training_audio.clips
        if sha256 in (clip.recording_sha256, clip.source_recording_sha256)
    ]
    candidates = dict.fromkeys([*same_file_clips, *select_background_clips(training_audio.clips)])
    compared_clips = _limit_clips(list(candidates), _MAX_COMPARED_S, _MAX_NOISE_S)
    pairs = iterate_clip_waveforms(corpus, compared_clips) if corpus else iter(())
    seen_segments = (*NoiseSource.from_waveforms([waveform]).segments for _, waveform in pairs)
    remainder = remove_shared_noise(source, chain(training_audio.mixed_segments, seen_segments))
    if not remainder.segments:
        message = (
            "All of the noise file also occurs in the training audio, so the scores in noise may be too high. "
            "Test with a new recording of the noise."
        )
        return SelectedNoise(source, [Diagnostic(SEEN_NOISE_CODE, Severity.WARNING, message)])
    if source.duration_s - remainder.duration_s < _MIN_REMOVED_S:
        return SelectedNoise(source, [])
    message = (
        f"Part of the noise file was used in training, so the test uses only the other {remainder.duration_s:.1f} s. "
        "The scores hold for more of this same noise; another kind may give lower ones."
    )
    return SelectedNoise(remainder, [Diagnostic("noise_partly_seen", Severity.NOTE, message)])


def select_noise(
    corpus: CorpusStore | None, config: NoiseConfig, training_audio: TrainingAudio
) -> SelectedNoise:
    """Return the part of the configured noise that is most independent of `training_audio`."""
    if config.path:
        return _select_file_noise(config.path, corpus, training_audio)
    return select_background_noise(corpus, training_audio)
