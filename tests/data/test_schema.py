"""Format versions of the database."""

import pytest

from earmark.core.errors import EarmarkError
from earmark.data.corpus import CorpusStore
from earmark.data.schema import SCHEMA_VERSION


def test_migrate_schema_rejects_newer_format(corpus):
    corpus.fetch_rows("UPDATE counters SET value = ? WHERE name = 'schema'", [SCHEMA_VERSION + 1])

    with pytest.raises(EarmarkError, match="newer Earmark"):
        CorpusStore(corpus.directory).list_clips()
