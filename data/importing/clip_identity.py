"""Recognition of an imported clip as one that is already stored, by either decoder version."""

from collections.abc import Iterable
from typing import Any

from earmark.core.clip import LEGACY_DECODER_VERSION
from earmark.data.importing.measurement import ANALYSIS_VERSION, MeasuredClip

type ClipRow = dict[str, Any]  # Values by column name.
type _ClipKey = tuple[str, int, int, int | None]

IDENTITY_COLUMNS = ("recording", "start", "end", "channel", "decoder_version", "analysis_version", "digest")
LEGACY_CLIP_NOTE = (
    "an earlier Earmark imported it too, and read other audio from it; those clips were kept as they are, "
    "so delete them if the new ones replace them"
)


def _compute_key(recording_sha256: str, start_s: float, end_s: float, channel: int | None) -> _ClipKey:
    return recording_sha256, round(start_s * 1000), round(end_s * 1000), channel


class ClipRowIndex:
    """Clip rows, which have `IDENTITY_COLUMNS`, by recording, interval in milliseconds and channel."""

    def __init__(self, rows: Iterable[ClipRow]) -> None:
        self._rows: dict[_ClipKey, ClipRow] = {}
        self._legacy_rows: dict[_ClipKey, ClipRow] = {}
        self._legacy_starts: set[tuple[str, int]] = set()
        for row in rows:
            self.add_row(row)

    def add_row(self, row: ClipRow) -> None:
        """Make `row` the result of `find_row` for its audio."""
        key = _compute_key(row["recording"], row["start"], row["end"], row["channel"])
        if row["decoder_version"] != LEGACY_DECODER_VERSION:
            self._rows[key] = row
            return
        self._legacy_rows[key] = row
        if not row.get("deleted"):
            self._legacy_starts.add(key[:2])

    def find_row(self, recording_sha256: str, clip: MeasuredClip) -> ClipRow | None:
        """Return the row, deleted or not, that has the audio of `clip`."""
        key = _compute_key(recording_sha256, clip.start, clip.end, clip.decoding.channel)
        row = self._rows.get(key)
        if row is None and (legacy_row := self._legacy_rows.get(key)):
            # An analysis stays outdated while the stored file is damaged, which this import repairs.
            is_outdated = legacy_row["analysis_version"] < ANALYSIS_VERSION
            if is_outdated or legacy_row["digest"] == clip.statistics.digest:
                return legacy_row
        return row

    def supersedes_legacy_clip(self, recording_sha256: str, clip: MeasuredClip) -> bool:
        """Return whether the new `clip` starts where a clip of decoder version 1 does."""
        return (
            recording_sha256,
            round(clip.start * 1000),
        ) in self._legacy_starts and clip.decoding.channel is None
