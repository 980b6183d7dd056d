"""Model files that are damaged or have a newer format."""

import pytest
from helpers.factories import REPOSITORY_ROOT

from earmark.core.errors import EarmarkError
from earmark.core.inference.model import Model

MODEL_PATH = REPOSITORY_ROOT / "tests/fixtures/format-1/model.earmark"


def test_from_bytes_rejects_newer_format(monkeypatch):
    model = Model.from_bytes(MODEL_PATH.read_bytes())
    with monkeypatch.context() as patch:
        patch.setattr("earmark.core.inference.model._CLASSIFIER_FORMAT_VERSION", 1000)
        content = model.to_bytes()

    with pytest.raises(EarmarkError, match="newer Earmark"):
        Model.from_bytes(content)


@pytest.mark.parametrize(
    "content", [b"", b"not a model at all", MODEL_PATH.read_bytes()[:-1]], ids=["empty", "text", "truncated"]
)
def test_from_bytes_rejects_damaged_file(content):
    with pytest.raises(EarmarkError, match="damaged"):
        Model.from_bytes(content)
