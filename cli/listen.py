"""The `listen` command: events from a microphone or a pipe, as JSON lines."""

import contextlib
import os
import select
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from earmark.cli.options import CorpusOption, ModelArgument, WeightsOption
from earmark.cli.output import TerminalProgress, print_json, print_warning
from earmark.core.errors import EarmarkError
lazy from earmark.core.annotation import Event
lazy from earmark.core.audio.stream_input import validate_rate_argument
lazy from earmark.core.detection.events import build_event_record
lazy from earmark.services.audio_inputs import MicrophoneInput, PipeInput
lazy from earmark.services.event_saving import EventSaver
lazy from earmark.services.listening import listen_to_input
lazy from earmark.services.prediction import load_model_file
lazy from earmark.services.scanning import apply_scan_threshold

_DEFAULT_MICROPHONE_RATE_HZ = 48_000
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _TerminalListener:
    """A `ListeningCallback` that prints events, and stops at a signal or when nothing reads standard output."""

    def __init__(self, source_name: str) -> None:
        self._source_name = source_name
        self._is_stopped = False
        # Without it, `listen | head -1` would run until the second event.
        self._output_poller = select.poll() if hasattr(select, "poll") else None
        if self._output_poller:
            with contextlib.suppress(OSError):  # Standard output may be no file.
                self._output_poller.register(sys.stdout, select.POLLERR | select.POLLHUP)

    @contextlib.contextmanager
    def handle_signals(self) -> Iterator[None]:
        """Within the block, a first SIGINT or SIGTERM requests a stop, and a second has its usual effect."""
        handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}

        def restore_handlers() -> None:
            for number, handler in handlers.items():
                signal.signal(number, handler)

        def request_stop(*_arguments: object) -> None:
            self._is_stopped = True
            restore_handlers()

        for number in _STOP_SIGNALS:
            signal.signal(number, request_stop)
        try:
            yield
        finally:
            restore_handlers()

    def on_start(self) -> None:
        print_warning(f"Listening to {self._source_name}. Ctrl+C stops.")

    def on_event(self, event: Event) -> None:
        try:
            print_json(build_event_record(event))
            sys.stdout.flush()
        except BrokenPipeError:
            self._is_stopped = True
            # The interpreter flushes the unwritten line again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def on_warning(self, message: str) -> None:
        print_warning(message)

    def is_stopped(self) -> bool:
        return self._is_stopped or bool(self._output_poller and self._output_poller.poll(0))


def _open_stdin(rate_hz: int) -> PipeInput:
    if sys.stdin is None or sys.stdin.isatty():
        raise EarmarkError("--stdin needs a pipe or a file of 16-bit mono PCM on standard input; got none.")
    return PipeInput(sys.stdin.fileno(), rate_hz)


def run_listen(
    model_path: ModelArgument,
    uses_stdin: Annotated[
        bool, Option("--stdin", help="Read little-endian 16-bit mono PCM, instead of the microphone.")
    ] = False,
    rate_hz: Annotated[
        int | None, Option("--rate", help="The sample rate; required with --stdin.", metavar="HZ")
    ] = None,
    save_directory: Annotated[
        Path | None, Option("--save", help="Keep each event's audio, for `earmark import`.", metavar="DIR")
    ] = None,
    threshold: Annotated[
        float | None,
        Option("--threshold", help="The lowest confidence to report, instead of the model's.", metavar="T"),
    ] = None,
    is_exact: Annotated[
        bool, Option("--exact", help="A detector gives the events of a scan, seconds after they end.")
    ] = False,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,  # Unused; every command accepts --corpus.
    as_json: Annotated[bool, Option("--json", hidden=True)] = False,  # The output is always JSON.
) -> None:
    """Print one JSON line for each event as it ends, from the default microphone or from standard input."""
    if uses_stdin and rate_hz is None:
        raise EarmarkError("--stdin requires --rate HZ, since raw PCM does not state its sample rate.")
    rate_hz = validate_rate_argument(_DEFAULT_MICROPHONE_RATE_HZ if rate_hz is None else rate_hz)
    listener = _TerminalListener("standard input" if uses_stdin else "the microphone")
    with listener.handle_signals():
        # A pipe is read while the model loads, so that the recorder that writes to it does not overrun.
        pipe_input = _open_stdin(rate_hz) if uses_stdin else None
        with TerminalProgress() as progress:
            model = load_model_file(model_path, weights_directory, progress)
        if threshold is not None:
            model = apply_scan_threshold(model, threshold)
        saver = EventSaver(save_directory.expanduser(), rate_hz) if save_directory else None
        with contextlib.closing(pipe_input or MicrophoneInput(rate_hz)) as audio_input:
            listen_to_input(model, audio_input, listener, saver=saver, is_exact=is_exact)
