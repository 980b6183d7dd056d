"""A multi-label clip is not unlabeled work."""

from helpers.annotated_corpus import import_annotated_recordings

from earmark.core.inference.methods import create_recipe
from earmark.services.labeling import suggest_labels


def test_suggest_labels_omits_multi_label_clip(corpus, tmp_path):
    import_annotated_recordings(corpus, tmp_path / "input")

    assert suggest_labels(corpus, create_recipe("mfcc")) == []
