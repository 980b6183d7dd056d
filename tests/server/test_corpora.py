import pytest

from earmark.core.errors import EarmarkError
from earmark.data.corpus import CorpusStore, get_corpora_directory
from earmark.server.config import ServerConfig
from earmark.server.corpora import get_new_corpus_directory, list_corpora


@pytest.fixture(autouse=True)
def create_other_corpus(isolate_environment):
    CorpusStore(get_corpora_directory() / "other").list_clips()


@pytest.mark.parametrize(
    ("directory_name", "is_shared", "expected_names"),
    [
        ("birds", False, ["birds", "other"]),
        ("birds", True, ["birds"]),
        (None, True, ["default", "other"]),
        ("other", False, ["other", "other (in the data folder)"]),
    ],
)
def test_list_corpora_follows_config(tmp_path, directory_name, is_shared, expected_names):
    directory = tmp_path / directory_name if directory_name else None

    assert list(list_corpora(ServerConfig(corpus_directory=directory, is_shared=is_shared))) == expected_names


@pytest.mark.parametrize("name", ["", "../outside", "x" * 61, "OTHER"])
def test_get_new_corpus_directory_rejects_unusable_name(name):
    with pytest.raises(EarmarkError):
        get_new_corpus_directory(ServerConfig(), name)
