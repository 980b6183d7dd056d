"""Events as JSON records."""

from typing import Any

from earmark.core.annotation import Event


def build_event_record(event: Event) -> dict[str, Any]:
    """Return the object that `earmark listen` prints, and that `earmark scan --json` extends with `file`."""
    return {"start": event.start, "end": event.end, "label": event.label, "confidence": event.confidence}
