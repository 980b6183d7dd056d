"""Corrections of a model's predictions, stored as labeled clips."""

import hashlib
from dataclasses import replace

from earmark.core.errors import EarmarkError
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.data.formats.clip_spec import ClipSpec
from earmark.services.importing import import_recordings


def add_corrected_file(corpus: CorpusStore, name: str, data: bytes, spec: ClipSpec) -> str:
    """Add an audio file as one clip, or relabel that clip if it exists. Return a message for the user."""
    if not spec.label:
        raise EarmarkError("Choose or type the label that it really has.")
    sha256 = hashlib.sha256(data).hexdigest()
    is_stored = any(clip.recording_sha256 == sha256 for clip in corpus.list_clips())
    # An import would add the label to those of a stored clip, as a separate edit.
    result = import_recordings(corpus, [(name, data, [replace(spec, label=None) if is_stored else spec])])
    if result.skipped:
        raise EarmarkError("{file} can't be added: {reason}.".format(**result.skipped[0]))
    if is_stored:
        recording_clips = [clip for clip in corpus.list_clips() if clip.recording_sha256 == sha256]
        longest_clip = max(recording_clips, key=lambda clip: clip.duration)
        set_labels(corpus, {longest_clip.id: spec.label})
    action = "Added as" if result.added else "It was already here, and is now labelled"
    message = f"{action} “{spec.label}”."
    if sum(clip.label == spec.label for clip in corpus.list_clips()) == 1:
        message += " Training leaves that label out until it has a second clip."
    return message
