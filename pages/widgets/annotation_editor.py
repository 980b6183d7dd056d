"""The spectrogram editor, which the Annotate and Record pages share.

The view, the selection and the undo history are in the browser. Edits arrive as a queue that is resent until
acknowledged, and the browser displays the stored boxes with the unacknowledged edits on top.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from earmark.core.annotation import Box
from earmark.core.audio.playback import PLAYBACK_RATE_HZ, select_playback_speed
from earmark.core.dsp.display_spectrogram import Resolution
from earmark.data.cache.audio_access import AudioFile
from earmark.pages.session import get_session, get_widget_value
from earmark.pages.widgets.browser_components import load_browser_component
from earmark.pages.widgets.messages import display_errors
from earmark.reporting.figures.spectrogram_image import SPECTROGRAM_COLORS
from earmark.services.editor_edits import EditorEdit, EditOutcome
from earmark.services.excerpts import measure_noise_profile

type EditSaver = Callable[[Sequence[EditorEdit]], Iterable[EditOutcome]]

_PROFILE_RESOLUTION = Resolution(1024, 512)


def get_editor_message(key: str) -> Mapping[str, Any]:
    """Return the latest message from the editor `key`."""
    return (get_widget_value(key) or {}).get("queue") or {}


def store_queued_edits(key: str, save_edits: EditSaver) -> None:
    """Pass the unacknowledged edits of the editor `key` to `save_edits`, and acknowledge them unless it raises."""
    session = get_session()
    # A cache that saves a transaction on reruns; `save_edits` holds the authoritative counters.
    acknowledged = session.acknowledged_sequences
    edits = [
        EditorEdit.from_dict(fields)
        for fields in get_editor_message(key).get("edits", ())
        if fields["sequence"] > acknowledged.get(fields["stream"], 0)
    ]
    if edits:
        with display_errors():
            for edit, error in save_edits(edits):
                if error:
                    session.editor_refusals[f"{edit.stream} {edit.sequence}"] = error
            acknowledged.update({edit.stream: edit.sequence for edit in edits})


def describe_audio(audio: AudioFile) -> dict[str, Any]:
    """Return what the editor needs to know about `audio` before it requests a tile."""
    return {
        "rateHz": audio.rate_hz,
        "channelCount": audio.channel_count,
        "usedHz": measure_noise_profile(audio, _PROFILE_RESOLUTION).used_fraction * audio.rate_hz / 2,
        "speed": select_playback_speed(audio.rate_hz),
    }


def serialize_box(box: Box, confidence: float | None = None) -> list[Any]:
    """Return `box` as the editor reads it: its fields in order, then `confidence`."""
    return [*box, None if confidence is None else round(confidence, 3)]


def mount_annotation_editor(key: str, data: Mapping[str, Any], save_edits: EditSaver) -> None:
    """Render the editor. `data` is described in assets/annotation_editor.js.

    Edits are also stored from a callback, which runs even if the same rerun leaves the page.
    """
    session = get_session()
    common_data = {
        "acknowledged": session.acknowledged_sequences,
        "refusals": session.editor_refusals,
        "replyTo": get_editor_message(key).get("id"),
        "colors": SPECTROGRAM_COLORS,
        "playbackRateHz": PLAYBACK_RATE_HZ,
    }
    load_browser_component("annotation_editor")(
        key=key, data={**common_data, **data}, on_queue_change=lambda: store_queued_edits(key, save_edits)
    )
