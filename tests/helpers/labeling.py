"""A partly labeled corpus, and a simulated keyboard labeler."""

import itertools

from earmark.data.edits import get_last_edit, undo_edit
from earmark.data.key_presses import KeyPress, find_conflicts, save_key_presses
from earmark.data.labels import get_rename_log
from helpers.corpus_cache import cache_corpus
from helpers.factories import import_waveforms, make_tone


@cache_corpus
def import_partly_labeled_clips(corpus):
    """Import clips 1 and 2 with the labels "one" and "two", and clips 3 to 6 without labels."""
    labels = ["one", "two", None, None, None, None]
    import_waveforms(
        corpus,
        [(make_tone(300 + 200 * index, index, 0.1), label, None) for index, label in enumerate(labels)],
    )


def list_clip_labels(corpus):
    return [clip.label for clip in corpus.list_clips()]


def undo_last_edit(corpus, client=None):
    return undo_edit(corpus, get_last_edit(corpus, client).id)


class LabelerWindow:
    """Builds the presses of one labeler that loaded the corpus when it was constructed."""

    def __init__(self, corpus, name):
        self.corpus = corpus
        self.name = name
        self.version = get_rename_log(corpus).get_version()
        self.seen_labels = {clip.id: clip.label for clip in corpus.list_clips()}
        self.sequences = itertools.count(1)

    def make_press(self, clip_id, label, **fields):
        return KeyPress(
            stream=self.name,
            sequence=next(self.sequences),
            client=self.name,
            clip_id=clip_id,
            label=label,
            seen_label=self.seen_labels[clip_id],
            seen_version=self.version,
            **{"label_version": self.version} | fields,
        )

    def make_undo(self, clip_id):
        return self.make_press(clip_id, self.seen_labels[clip_id], is_undo=True)

    def send_batch(self, *batch):
        """Store `batch`, and return the clip IDs of its conflicts."""
        save_key_presses(self.corpus, batch)
        return [press.clip_id for press in find_conflicts(self.corpus, batch)]

    def send_press(self, clip_id, label, **fields):
        return self.send_batch(self.make_press(clip_id, label, **fields))
