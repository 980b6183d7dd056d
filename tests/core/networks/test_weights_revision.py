"""Selection of the cached revision of pretrained weights."""

import pytest

from earmark.core.networks.weights import REVISIONS, Download, locate_weights


@pytest.mark.parametrize("has_pinned_revision", [True, False])
def test_locate_weights_prefers_pinned_revision(tmp_path, monkeypatch, has_pinned_revision):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--openai--whisper-tiny"
    revisions = ["0" * 40]
    if has_pinned_revision:
        revisions.append(REVISIONS["openai/whisper-tiny"])
    for revision in revisions:
        (repository / "snapshots" / revision).mkdir(parents=True)
        (repository / "snapshots" / revision / "model.safetensors").touch()
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revisions[0])

    assert locate_weights(Download("openai/whisper-tiny")).parent.name == revisions[-1]
