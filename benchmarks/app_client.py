"""A browser tab without the browser: it speaks Streamlit's WebSocket protocol, at a fraction of Chromium's cost."""

import json
import time
from typing import Any, NamedTuple

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.sync.client import ClientConnection

_TIMEOUT_S = 120


class RenderedElement(NamedTuple):
    kind: str
    proto: Any
    fragment_id: str


class AppClient:
    """One page. `elements` holds what the latest rerun rendered."""

    def __init__(self, connection: ClientConnection, page_name: str) -> None:
        self.elements: list[RenderedElement] = []
        self._connection = connection
        self._page_name = page_name
        self._timers: dict[str, tuple[float, float]] = {}  # The interval and the next time, by fragment.
        self._new_timers: dict[str, tuple[float, float]] = {}
        self._states: dict[str, WidgetState] = {}
        self.rerun()

    def rerun(self, state: WidgetState | None = None, fragment_id: str = "") -> None:
        """Rerun the page or a fragment with a widget's new `state`, and wait for the end of the run."""
        message = BackMsg()
        message.rerun_script.page_name = self._page_name
        message.rerun_script.fragment_id = fragment_id
        states = self._states | ({state.id: state} if state else {})
        self._states = {key: value for key, value in states.items() if not value.trigger_value}
        message.rerun_script.widget_states.widgets.extend(states.values())
        self._connection.send(message.SerializeToString())
        self.elements = []
        while not self._handle_message(ForwardMsg.FromString(self._connection.recv(_TIMEOUT_S))):
            pass

    def _handle_message(self, message: ForwardMsg) -> bool:
        """Return whether the run has ended."""
        kind = message.WhichOneof("type")
        if kind == "auto_rerun":
            interval_s = message.auto_rerun.interval
            self._new_timers[message.auto_rerun.fragment_id] = (interval_s, time.monotonic() + interval_s)
        elif kind == "delta" and (element_kind := message.delta.new_element.WhichOneof("type")):
            proto = getattr(message.delta.new_element, element_kind)
            if element_kind == "exception":
                raise RuntimeError(f"The page {self._page_name} failed: {proto.message}")
            self.elements.append(RenderedElement(element_kind, proto, message.delta.fragment_id))
        elif kind == "script_finished":
            if message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:  # The whole page.
                self._timers.clear()
            self._timers |= self._new_timers
            self._new_timers.clear()
        return kind == "script_finished" and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN

    def run_timers(self) -> None:
        """Rerun the fragments that poll, as a browser does, if they are due."""
        for fragment_id, (interval_s, due_time) in list(self._timers.items()):
            if fragment_id in self._timers and time.monotonic() >= due_time:
                self._timers[fragment_id] = (interval_s, time.monotonic() + interval_s)
                self.rerun(fragment_id=fragment_id)

    def get_component(self, name: str) -> tuple[RenderedElement, Any]:
        """Return a browser component and its data."""
        element = next(
            element
            for element in reversed(self.elements)
            if element.kind == "bidi_component" and element.proto.component_name == name
        )
        return element, json.loads(element.proto.json)
