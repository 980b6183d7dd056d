"""Classification of clips and scanning of recordings, with noise added at each of several SNRs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from earmark.core.annotation import Annotation, Event
from earmark.core.audio.waveform import Waveform, remove_offset
from earmark.core.batching import batch_by_size
from earmark.core.clip import Clip
from earmark.core.detection.event_stream import scan_blocks
from earmark.core.dsp.noise_mixing import NoiseSource, add_noise, compute_mean_power, create_keyed_rng
from earmark.core.inference.clip_prediction import predict_waveforms
from earmark.core.inference.model import Answer, AnyModel
from earmark.core.intervals import merge_intervals
from earmark.core.parallel import parallel_map
from earmark.core.progress import ProgressCallback
from earmark.data.cache.noisy_features import iterate_clip_waveforms
from earmark.data.corpus import CorpusStore
from earmark.services.prediction import CPU_S_PER_BATCH, get_batch_size

_BATCH_SAMPLE_COUNT = 2_500_000
_TASK = "Testing in noise"


@dataclass(frozen=True, kw_only=True)
class NoisyRecording:
    """A recording to scan in noise.

    Attributes:
        key: Identifies the audio, and with the seed determines its noise.
        read_blocks: Returns the audio from its start, on each call.
    """

    key: str
    references: Sequence[Annotation]
    read_blocks: Callable[[], Iterable[Waveform]]


@dataclass(frozen=True, kw_only=True)
class NoiseScorer:
    """Applies a model to audio in noise. A clip gets the same excerpt at every SNR, so scores are paired."""

    source: NoiseSource
    snrs_db: Sequence[float]
    seed: int
    callback: ProgressCallback

    def classify_clips(
        self, model: AnyModel, corpus: CorpusStore, clips: Sequence[Clip]
    ) -> list[list[Answer]]:
        """Return, for each SNR, the answers in the order of `clips`."""
        keys: list[tuple[int, float]] = []

        def iterate_mixtures() -> Iterator[Waveform]:
            for clip, waveform in iterate_clip_waveforms(corpus, clips):
                noise = self.source.draw_matched_noise(
                    waveform, create_keyed_rng(self.seed, clip.content_key)
                )
                for snr_db in self.snrs_db:
                    keys.append((clip.id, snr_db))
                    yield add_noise(waveform, noise, snr_db)

        total_count = len(clips) * len(self.snrs_db)
        batch_size = get_batch_size(model)
        batches = batch_by_size(
            iterate_mixtures(), lambda item: len(item.samples), _BATCH_SAMPLE_COUNT, batch_size
        )
        answers: list[Answer] = []
        for batch_answers in parallel_map(
            predict_waveforms,
            ((model, batch) for batch in batches),
            estimated_cpu_s=CPU_S_PER_BATCH * total_count / batch_size,
            prefetch_count=2,
        ):
            answers += batch_answers
            self.callback.report_progress(_TASK, len(answers), total_count)
        answer_by_key = dict(zip(keys, answers, strict=True))
        return [[answer_by_key[clip.id, snr_db] for clip in clips] for snr_db in self.snrs_db]

    def scan_recordings(
        self, model: AnyModel, recordings: Sequence[NoisyRecording]
    ) -> list[list[list[Event]]]:
        """Return, for each SNR, the detections in each recording; nothing if no recording has an event.

        The active samples of a recording are those of its annotated events. A recording without events gets
        the median noise level of the others.
        """
        event_powers = [_measure_event_power(recording) for recording in recordings]
        if not any(event_powers):
            return []
        median_power = median(filter(None, event_powers))
        detections: list[list[list[Event]]] = [[] for _ in self.snrs_db]
        for index, (recording, power) in enumerate(zip(recordings, event_powers, strict=True)):
            self.callback.report_progress(_TASK, index, len(recordings))
            for snr_detections, snr_db in zip(detections, self.snrs_db, strict=True):
                blocks = self._iterate_noisy_blocks(recording, power or median_power, snr_db)
                events = scan_blocks(model, blocks)
                snr_detections.append([event for event in events if event.is_detection])
        return detections

    def _iterate_noisy_blocks(
        self, recording: NoisyRecording, signal_power: float, snr_db: float
    ) -> Iterator[Waveform]:
        rng = create_keyed_rng(self.seed, recording.key)
        for block in recording.read_blocks():
            self.callback.raise_if_cancelled()
            noise = self.source.draw_excerpt(len(block.samples), block.rate_hz, rng)
            yield add_noise(
                block, noise * (signal_power / (compute_mean_power(noise) + 1e-30)) ** 0.5, snr_db
            )


def _measure_event_power(recording: NoisyRecording) -> float:
    """Return the mean power inside the annotated events, or 0 if there are none."""
    edges_s = np.ravel(merge_intervals((item.start, item.end) for item in recording.references))
    energy = 0.0
    active_count = 0
    sample_offset = 0
    for block in recording.read_blocks() if len(edges_s) else ():
        times_s = (sample_offset + np.arange(len(block.samples))) / block.rate_hz
        active_samples = remove_offset(block.samples)[edges_s.searchsorted(times_s, "right") % 2 == 1]
        energy += float(np.square(active_samples, dtype=float).sum())
        active_count += len(active_samples)
        sample_offset += len(block.samples)
    return energy / max(1, active_count)
