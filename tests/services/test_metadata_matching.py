"""The clips to which the rows of an attached table go."""

import pytest
from helpers.import_inputs import import_audio, make_noise

from earmark.data.formats.sources import wrap_bytes
from earmark.services.metadata import merge_metadata


def test_merge_metadata_matches_speakers_table_by_person(corpus):
    import_audio(corpus, [make_noise(0)], group="ann")

    merge_metadata(corpus, wrap_bytes("speakers.csv", b"speaker,age\nAnn,31\n"), {}, by_person=False)

    assert corpus.list_clips()[0].metadata == {"age": "31"}


@pytest.mark.parametrize("encoding", ["windows-1251", "koi8-r"])
def test_merge_metadata_uses_selected_encoding(corpus, encoding):
    import_audio(corpus, [make_noise(0)])
    table = wrap_bytes("labels.csv", "file,label\nD:\\sounds\\0.wav,собака\n".encode(encoding))

    merge = merge_metadata(corpus, table, {}, by_person=False, encoding=encoding)

    assert corpus.list_labels() == ["собака"]
    assert "собака" in merge.notes[0]
