"""Proposals for the annotation editor. Their models make no run, and are discarded after one search."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import Box
from earmark.core.errors import EarmarkError
from earmark.core.parallel import limit_blas_threads
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.proposals.frames import Proposal, Proposer, ReviewedSource, count_chunks, find_chunk_index
from earmark.core.proposals.learner import FrameLearner
from earmark.core.proposals.search import search_chunk, select_new_proposals
from earmark.core.proposals.templates import TemplateMatcher
from earmark.data.boxes import delete_open_proposals, insert_proposals, read_boxes, read_reviewed_boxes
from earmark.data.completion import read_complete_intervals
from earmark.data.corpus import CorpusStore, translate_audio_errors
from earmark.data.labels import get_rename_log, read_rename_log
from earmark.data.recording_list import RecordingProgress, list_recording_progress, read_recordings
from earmark.services.annotating import open_recording_audio

MAX_PROPOSAL_COUNT = 1000  # After reviewing this many, a new fit is better than more of the old one.
MAX_SIMILAR_COUNT = 100
_MAX_SIMILAR_SEARCH_S = 1800  # Of audio in other recordings.
_MIN_RELATIVE_SIMILARITY = 0.8
_COMMIT_INTERVAL_S = 2.0


class ProposalResult(NamedTuple):
    """The outcome of a search. `is_exhaustive` is False if it stopped at a limit."""

    proposal_count: int
    recording_count: int
    is_exhaustive: bool
    unreadable_count: int


class _Search:
    """One pass over the incomplete recordings, which starts at `time_s` in one of them."""

    def __init__(
        self, corpus: CorpusStore, recording_sha256: str, time_s: float, channel: int | None
    ) -> None:
        self._corpus = corpus
        self._time_s = time_s
        self._channel = channel
        self._boxes_by_hash = defaultdict(list)
        with corpus.open_database() as db:
            recordings = list_recording_progress(corpus)
            self._label_version = get_rename_log(corpus).get_version()
            for row in read_reviewed_boxes(db):
                self._boxes_by_hash[row.recording_sha256].append(row.box)
        hashes = [progress.recording.sha256 for progress in recordings]
        if recording_sha256 not in hashes:
            raise EarmarkError(
                f"recording_sha256 must name a recording of the corpus; got {recording_sha256}."
            )
        first_index = hashes.index(recording_sha256)
        self.recordings = recordings[first_index:] + recordings[:first_index]
        self._stored_counts: defaultdict[str, int] = defaultdict(int)
        self._unreadable_count = 0
        self._is_exhaustive = False

    def open_source(self, progress: RecordingProgress) -> ReviewedSource:
        """Return a recording as a source, which holds no file open."""
        recording = progress.recording

        def read_samples(start: int, end: int) -> np.ndarray:
            audio = open_recording_audio(self._corpus, recording)
            if self._channel is not None and self._channel < audio.channel_count:
                audio = open_recording_audio(self._corpus, recording, self._channel)
            with translate_audio_errors(recording.name):
                return audio.read_samples(start, end)

        rate_hz = recording.rate_hz or open_recording_audio(self._corpus, recording).rate_hz
        return ReviewedSource(
            read_samples=read_samples,
            sample_count=int(recording.duration_s * rate_hz),
            rate_hz=rate_hz,
            cluster=None,
            boxes=self._boxes_by_hash[recording.sha256],
            complete_intervals=progress.complete_intervals,
        )

    def list_reviewed_sources(self) -> list[ReviewedSource]:
        """Return the recordings that have a reviewed box or a complete interval."""
        return [
            self.open_source(progress)
            for progress in self.recordings
            if progress.complete_intervals or self._boxes_by_hash[progress.recording.sha256]
        ]

    def iterate_proposals(
        self, proposer: Proposer, callback: ProgressCallback, max_other_duration_s: float = np.inf
    ) -> Iterator[tuple[str, list[Proposal]]]:
        """Yield a recording's SHA-256 and the proposals of each of its chunks. Damaged audio is skipped."""
        other_duration_s = 0.0
        for position, progress in enumerate(self.recordings):
            if other_duration_s > max_other_duration_s:
                return
            if progress.complete_fraction == 1:
                continue
            recording = progress.recording
            other_duration_s += recording.duration_s if position else 0
            try:
                source = self.open_source(progress)
                chunk_count = count_chunks(source, proposer.settings)
                first_index = 0 if position else find_chunk_index(self._time_s, proposer.settings)
                for offset in range(chunk_count):
                    callback.report_progress(
                        "Searching", position + offset / chunk_count, len(self.recordings)
                    )
                    yield (
                        recording.sha256,
                        search_chunk(proposer, source, (first_index + offset) % chunk_count),
                    )
            except EarmarkError:
                callback.raise_if_cancelled()
                self._unreadable_count += 1
        self._is_exhaustive = True

    def store_proposals(
        self, proposals_by_hash: Mapping[str, Sequence[Proposal]], label: str | None = None
    ) -> None:
        """Store proposals, without those that a person has ruled on since the search began.

        The first call deletes the open proposals of earlier searches; with a `label`, only those that have it.
        """
        with self._corpus.open_transaction() as db:
            rename_log = read_rename_log(db)
            if not self._stored_counts:
                delete_open_proposals(db, label)
            for sha256, proposals in proposals_by_hash.items():
                if not read_recordings(db, sha256):  # It has been erased.
                    continue
                renamed_proposals = [
                    Proposal(box._replace(label=current_label), score)
                    for box, score in proposals
                    if (current_label := rename_log.resolve(box.label, self._label_version))
                ]
                boxes = [row.box for row in read_boxes(db, sha256)]
                new_proposals = select_new_proposals(
                    renamed_proposals, boxes, read_complete_intervals(db, sha256)
                )
                self._stored_counts[sha256] += len(insert_proposals(db, sha256, new_proposals))

    def get_result(self) -> ProposalResult:
        """Return the counts so far."""
        counts = [count for count in self._stored_counts.values() if count]
        return ProposalResult(sum(counts), len(counts), self._is_exhaustive, self._unreadable_count)


def propose_annotations(
    corpus: CorpusStore,
    recording_sha256: str,
    time_s: float = 0.0,
    callback: ProgressCallback = NULL_CALLBACK,
) -> ProposalResult:
    """Learn from every reviewed box, and replace the open proposals with about `MAX_PROPOSAL_COUNT` at most.

    The search starts at `time_s` in one recording and goes on through the others, storing as it goes.
    """
    search = _Search(corpus, recording_sha256, time_s, channel=None)
    pending_proposals: defaultdict[str, list[Proposal]] = defaultdict(list)
    proposal_count = 0
    commit_time = 0.0
    with limit_blas_threads():  # The matrices are small, so more BLAS threads only spin.
        learner = FrameLearner.fit(search.list_reviewed_sources(), callback)
        for sha256, proposals in search.iterate_proposals(learner, callback):
            if proposals:
                pending_proposals[sha256] += proposals
                proposal_count += len(proposals)
            if proposal_count >= MAX_PROPOSAL_COUNT:
                break
            if pending_proposals and time.monotonic() > commit_time:
                search.store_proposals(pending_proposals)
                pending_proposals.clear()
                commit_time = time.monotonic() + _COMMIT_INTERVAL_S
    search.store_proposals(pending_proposals)
    return search.get_result()


def propose_similar(
    corpus: CorpusStore, recording_sha256: str, box: Box, callback: ProgressCallback = NULL_CALLBACK
) -> ProposalResult:
    """Replace the open proposals of the label of `box` with the sounds that are most like the one in it."""
    if not box.label:
        raise EarmarkError("Finding similar sounds requires a box with a label.")
    search = _Search(corpus, recording_sha256, box.start, box.channel)
    with limit_blas_threads():
        matcher = TemplateMatcher.from_box(search.open_source(search.recordings[0]), box)
        matches: list[tuple[str, Proposal]] = []
        for sha256, proposals in search.iterate_proposals(matcher, callback, _MAX_SIMILAR_SEARCH_S):
            matches += [(sha256, proposal) for proposal in proposals]
            matches = sorted(matches, key=lambda match: -match[1].score)[:MAX_SIMILAR_COUNT]
    proposals_by_hash = defaultdict(list)
    for sha256, proposal in matches:
        if proposal.score >= _MIN_RELATIVE_SIMILARITY * matches[0][1].score:
            proposals_by_hash[sha256].append(proposal)
    search.store_proposals(proposals_by_hash, box.label)
    return search.get_result()


def clear_proposals(corpus: CorpusStore) -> None:
    """Delete every open proposal. Unlike a rejection, that states nothing about the audio."""
    with corpus.open_transaction() as db:
        delete_open_proposals(db)
