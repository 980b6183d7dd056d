"""Storage of the audio of live events, in a layout that `earmark import` reads.

DIRECTORY/20270108_163000/000001-yes.wav    one subdirectory for each session
DIRECTORY/20270108_163000/metadata.csv      its labels, marked as a model's
"""

import os
import re
import secrets
import time
from itertools import count
from pathlib import Path

from earmark.core.annotation import Event
from earmark.core.arguments import translate_os_errors
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.sample_history import SampleHistory
from earmark.core.audio.waveform import Waveform
from earmark.core.defaults import DEFAULT_PAUSE_S
from earmark.core.errors import EarmarkError
from earmark.core.files import write_atomically
from earmark.data.formats.csv_writer import format_csv

_TABLE_NAME = "metadata.csv"
_HEADINGS = (
    "file_name",
    "label",
    "confidence",
    "label_confirmed",
    "source_recording",
    "seconds_into_session",
)
_MAX_NAME_LABEL_LENGTH = 40


class EventSaver:
    """Writes one session's events. Its subdirectory of `directory` is created with the first event."""

    def __init__(self, directory: Path, rate_hz: int) -> None:
        with translate_os_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
        if not os.access(directory, os.W_OK):
            raise EarmarkError(f"{directory} can't be used: it is not writable.")
        self._directory = directory
        self._rate_hz = rate_hz
        self._session_name = time.strftime("%Y%m%d_%H%M%S")
        self._session_directory: Path | None = None
        # A shared source keeps the session's clips on one side of a split, like the clips of one recording.
        self._source_id = secrets.token_hex(32)
        self._event_count = 0

    def save_event(self, event: Event, history: SampleHistory) -> None:
        """Write the part of `event` that `history` retains, with a margin at each end."""
        margin_s = min(DEFAULT_PAUSE_S, (event.end - event.start) / 2)
        samples = history.read_samples(
            round((event.start - margin_s) * self._rate_hz), round((event.end + margin_s) * self._rate_hz)
        )
        self._event_count += 1
        safe_label = re.sub(r"\W+", "_", event.label)[:_MAX_NAME_LABEL_LENGTH]
        name = f"{self._event_count:06d}-{safe_label}.wav"
        row = (name, event.label, event.confidence, "false", self._source_id, round(event.start, 3))
        with translate_os_errors(self._directory):
            self._session_directory = self._session_directory or self._create_session_directory()
            # The row comes first: an import could take a label from the path of a file that has none.
            _append_row(self._session_directory / _TABLE_NAME, row)
            with write_atomically(self._session_directory / name) as file:
                file.write(encode_wav(Waveform(samples, self._rate_hz)))

    def _create_session_directory(self) -> Path:
        for number in count(1):
            path = self._directory / (self._session_name if number == 1 else f"{self._session_name}-{number}")
            try:
                path.mkdir()
                break
            except FileExistsError:
                continue
        return path


def _append_row(path: Path, row: tuple[object, ...]) -> None:
    text = format_csv(_HEADINGS, [row])
    with path.open("ab") as file:
        file.write((text.partition("\n")[2] if file.tell() else text).encode())
        file.flush()
        os.fsync(file.fileno())
