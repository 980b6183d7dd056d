"""What a contributor does: upload a recording, and withdraw."""

import hashlib
import io
import re
import struct
import wave
from dataclasses import replace
from functools import cache

from earmark.core.errors import EarmarkError
from earmark.data.contributors import load_roster
from earmark.data.corpus import CorpusStore
from earmark.data.erasure_plan import ErasurePlan
from earmark.data.importing.uploads import Upload, UploadResult, UploadWriter
from earmark.data.permissions import OWNER, act_as
from earmark.services.erasure import erase_group

MAX_UPLOAD_BYTES = 6_000_000
MAX_DURATION_S = 30
MIN_DURATION_S = 0.2
_MIN_RATE_HZ = 8000
_MAX_RATE_HZ = 192_000
_BYTES_PER_SAMPLE = 2
_WAV_FORMAT_END = 36


@cache
def _get_writer(corpus: CorpusStore) -> UploadWriter:
    return UploadWriter(corpus)


def _encode_unique_wav(pcm: bytes, rate_hz: int, identifier: bytes) -> bytes:
    """Return a WAV file with `identifier`, of even length, in a chunk that decoders skip."""
    stream = io.BytesIO()
    with wave.open(stream, "wb") as writer:
        writer.setparams((1, _BYTES_PER_SAMPLE, rate_hz, 0, "NONE", ""))
        writer.writeframes(pcm)
    content = stream.getvalue()
    chunk = b"JUNK" + struct.pack("<I", len(identifier)) + identifier
    body = content[8:_WAV_FORMAT_END] + chunk + content[_WAV_FORMAT_END:]
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _validate_samples(pcm: bytes, rate_hz: int) -> None:
    if not _MIN_RATE_HZ <= rate_hz <= _MAX_RATE_HZ:
        raise EarmarkError(f"rate must be {_MIN_RATE_HZ} to {_MAX_RATE_HZ} Hz; got {rate_hz}.")
    if len(pcm) % _BYTES_PER_SAMPLE:
        raise EarmarkError(f"The body must hold 16-bit samples; got {len(pcm)} bytes.")
    duration_s = len(pcm) / _BYTES_PER_SAMPLE / rate_hz
    if not MIN_DURATION_S <= duration_s <= MAX_DURATION_S:
        raise EarmarkError(
            f"A recording must last {MIN_DURATION_S} to {MAX_DURATION_S} s; got {duration_s:.2f} s."
        )


def store_recording(
    corpus: CorpusStore, token: str, *, upload_id: str, prompt_label: str, pcm: bytes, rate_hz: int
) -> UploadResult:
    """Add a clip with the group of the contributor of `token`, unless `upload_id` is stored already.

    Args:
        pcm: Mono, 16-bit, little-endian samples. A contributor's bytes never reach a container's parser.
    """
    if not re.fullmatch(r"[0-9a-zA-Z-]{8,64}", upload_id):
        raise EarmarkError(
            f"The upload ID must have 8 to 64 letters, digits or hyphens; got {upload_id[:70]!r}."
        )
    _validate_samples(pcm, rate_hz)
    # Files are merged if their bytes are equal, which would attribute one person's upload to another.
    identifier = hashlib.sha256(f"{token} {upload_id}".encode(errors="replace")).digest()
    content = _encode_unique_wav(pcm, rate_hz, identifier)
    upload = Upload(token=token, upload_id=upload_id, prompt_label=prompt_label, content=content)
    return _get_writer(corpus).store_upload(upload)


def withdraw_contributor(corpus: CorpusStore, token: str) -> ErasurePlan:
    """Erase the contributor of `token`: their name, consent and clips, and the runs that used those."""
    contributor = load_roster(corpus).require_contributor(token)
    # The token is the authority to erase this one group, even after its invitation has ended.
    with act_as(replace(OWNER, corpus_directory=corpus.directory)):
        return erase_group(corpus, contributor.group)
