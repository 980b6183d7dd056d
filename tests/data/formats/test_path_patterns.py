"""Matching of name patterns."""

from pathlib import PurePosixPath

import pytest

from earmark.core.errors import EarmarkError
from earmark.data.formats.path_patterns import PathPattern


@pytest.mark.parametrize(
    ("pattern", "path", "expected_fields"),
    [
        ("{label}{take}", "clearthroat002.wav", ("clearthroat", None, {"take": "002"})),
        ("{label}{take}", "mp3player_12.wav", ("mp3player", None, {"take": "12"})),
        ("{take}{label}", "07dog2.wav", ("dog2", None, {"take": "07"})),
        ("{label}_{group}{take}", "dog_s1a002.wav", ("dog", "s1a", {"take": "002"})),
        ("{label}_{group}_{take}", "dog_bark_ann_1.wav", ("dog_bark", "ann", {"take": "1"})),
        ("{group}_{take}_x", "ann_1_x_2_x.wav", (None, "ann", {"take": "1_x_2"})),
        ("{group}/{label}/*", "ann/yes/a.wav", ("yes", "ann", {})),
    ],
)
def test_parse_path_reads_fields(pattern, path, expected_fields):
    spec = PathPattern(pattern).parse_path(PurePosixPath(path))

    assert (spec.label, spec.group, spec.metadata) == expected_fields


@pytest.mark.parametrize(
    ("pattern", "stem"),
    [("{label}{take}", "clearthroat"), ("{a}_{b}_{c}_{label}_{e}_{f}_{g}_{h}x", "_" * 250)],
)
def test_parse_path_returns_none_for_other_name(pattern, stem):
    assert PathPattern(pattern).parse_path(PurePosixPath(f"{stem}.wav")) is None


@pytest.mark.parametrize("pattern", ["{label}{group}", "{fold}{take}"])
def test_path_pattern_rejects_fields_without_boundary(pattern):
    with pytest.raises(EarmarkError, match="separator"):
        PathPattern(pattern)
