"""Near-duplicates between the clips of two corpora."""

from collections.abc import Collection

from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.data.importing.analysis_queries import read_fingerprinted_clips
from earmark.data.importing.duplicates import find_near_duplicates


def find_copied_clips(
    corpus: CorpusStore,
    other_corpus: CorpusStore,
    other_clip_ids: Collection[int],
    callback: ProgressCallback = NULL_CALLBACK,
) -> set[int]:
    """Return the IDs of the clips of `corpus` that duplicate one of `other_clip_ids`. Nothing is written."""
    with corpus.open_database() as db:
        clips = [clip._replace(is_checked=False) for clip in read_fingerprinted_clips(db)]
    with other_corpus.open_database() as db:
        # Negative IDs mark the other corpus. An absolute path in place of a hash locates its audio.
        other_clips = [
            clip._replace(
                id=-clip.id,
                duplicate_group_id=-clip.duplicate_group_id,
                recording_sha256=str(other_corpus.audio_directory / clip.recording_sha256),
                is_checked=True,
            )
            for clip in read_fingerprinted_clips(db)
            if clip.id in other_clip_ids
        ]
    if not clips or not other_clips:
        return set()
    # A clip is represented by the first with its digest, which must be an original with a fingerprint.
    all_clips = sorted([*other_clips, *clips], key=lambda clip: not clip.fingerprint)
    links = find_near_duplicates(corpus, all_clips, callback)
    group_id_by_clip_id = {clip.id: clip.duplicate_group_id for clip in clips}
    copied_group_ids = {group_id_by_clip_id[max(link)] for link in links if min(link) < 0 < max(link)}
    return {clip.id for clip in clips if clip.duplicate_group_id in copied_group_ids}
