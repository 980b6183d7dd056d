"""30 contributors upload and 5 annotators label at once, while `earmark train` runs on the same corpus.

Every save goes through the server's own protocols over loopback. Afterwards each is looked up in the corpus.
"""

import itertools
import json
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import httpx2
import numpy as np
from app_client import AppClient
from common import make_directory, print_header, print_row
from helpers.browser import serve_app
from helpers.factories import get_digit_path
from helpers.team import PASSWORD, ContributorClient
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.sync.client import connect

from earmark.core.audio.decoding import decode_audio
from earmark.data.corpus import CorpusStore
from earmark.data.opinions import list_opinions
from earmark.data.permissions import Role
from earmark.data.recording_plan import RecordingPlan, parse_prompts, save_recording_plan
from earmark.data.runs import list_run_ids
from earmark.services.importing import import_paths
from earmark.services.inviting import invite_person

CONTRIBUTOR_COUNT = 30
ANNOTATOR_COUNT = 5
LABELS = tuple("0123456789")
TAKE_INTERVAL_S = (3, 5)  # To record, listen and tap Next.
KEY_INTERVAL_S = (0.5, 1.5)
DURATION_S = len(LABELS) * sum(TAKE_INTERVAL_S) / 2
TAKE_DURATION_S = 2
RATE_HZ = 48_000
LABELER_NAME = "earmark_keyboard_labeler"


class Save(NamedTuple):
    """What a person was told is stored. `content` is the samples of an upload, or the ID of a labelled clip."""

    person: str
    label: str
    content: bytes | int
    latency_s: float


def create_corpus() -> CorpusStore:
    corpus = CorpusStore(make_directory() / "class")
    directory = get_digit_path(0).parent
    import_paths(corpus, sorted(directory.glob("*_[1-9].wav")), "{label}_{group}_{take}")
    import_paths(corpus, sorted(directory.glob("*_[1-9][0-9].wav"))[:400], "{}_{group}_{take}")
    save_recording_plan(corpus, RecordingPlan(prompts=parse_prompts(LABELS), take_count=1))
    return corpus


def make_take(label: str, seed: int) -> bytes:
    """Return a spoken digit, at a speed and in noise of its own, so that no take is a copy."""
    generator = np.random.default_rng(seed)
    samples = generator.normal(0, 0.003, TAKE_DURATION_S * RATE_HZ)
    word = decode_audio(get_digit_path(label)).with_rate(100 * int(generator.integers(380, 580))).samples
    samples[RATE_HZ // 2 : RATE_HZ // 2 + len(word)] += 0.5 * word
    return (samples * 32767).astype("<i2").tobytes()


@contextmanager
def open_page(url: str, link_path: str, page_name: str) -> Iterator[AppClient]:
    cookie = httpx2.get(url + link_path, timeout=120).headers["set-cookie"].partition(";")[0]
    stream_url = f"{url.replace('http', 'ws')}/_stcore/stream"
    with connect(stream_url, additional_headers={"Cookie": cookie}, max_size=None, proxy=None) as connection:
        yield AppClient(connection, page_name)


def upload_takes(contributor: ContributorClient, takes: dict[str, bytes]) -> list[Save]:
    generator = random.Random(contributor.group)
    saves = []
    for index, (label, pcm) in enumerate(takes.items()):
        time.sleep(generator.uniform(*TAKE_INTERVAL_S) if index else generator.uniform(0, TAKE_INTERVAL_S[1]))
        start_time = time.perf_counter()
        upload = partial(contributor.upload, label, pcm, uuid.uuid4().hex, rate=RATE_HZ)
        try:
            upload().raise_for_status()
        except (
            httpx2.TransportError
        ):  # The server closed an idle connection; a browser repeats the request too.
            upload().raise_for_status()
        saves.append(Save(contributor.group, label, pcm, time.perf_counter() - start_time))
    return saves


def press_keys(name: str, page: AppClient, end_time: float) -> list[Save]:
    generator = random.Random(name)
    stream = uuid.uuid4().hex
    labeler, data = page.get_component(LABELER_NAME)
    saves: list[Save] = []
    while time.monotonic() < end_time and data["clips"]:
        time.sleep(generator.uniform(*KEY_INTERVAL_S))
        clip_id = data["clips"][0]["id"]
        label = generator.choice(LABELS)
        press = {
            "stream": stream,
            "sequence": len(saves) + 1,
            "client": name,
            "clip_id": clip_id,
            "label": label,
        }
        press["is_blind"] = True
        message = {"presses": [press], "visitedIds": [*(save.content for save in saves), clip_id]}
        start_time = time.perf_counter()
        page.rerun(
            WidgetState(id=labeler.proto.id, json_value=json.dumps({"queue": message})), labeler.fragment_id
        )
        labeler, data = page.get_component(LABELER_NAME)
        assert data["acknowledged"][stream] == press["sequence"]
        saves.append(Save(name, label, clip_id, time.perf_counter() - start_time))
        page.run_timers()
    return saves


def keep_training(corpus: CorpusStore, end_time: float) -> None:
    """Run `earmark train` again and again, with a new seed each time, until `end_time` has passed."""
    command = [sys.executable, "-m", "earmark", "train", "--corpus", str(corpus.directory)]
    for seed in itertools.count():
        if time.monotonic() >= end_time:
            return
        subprocess.run([*command, "--seed", str(seed)], check=True, capture_output=True)


def print_saves(
    title: str, saves: list[Save], stored_saves: set[tuple[str | None, str | None, bytes | int]]
) -> bool:
    """Print one row, and return whether the saves meet the target."""
    expected_saves = {save[:3] for save in saves}
    lost_count = len({save.content for save in saves} - {content for _, _, content in stored_saves})
    misattributed_count = len(stored_saves - expected_saves)
    latencies_s = [save.latency_s for save in saves]
    quantiles_s = np.quantile(latencies_s, [0.5, 0.95, 1])
    print_row(title, len(saves), lost_count, misattributed_count, *(f"{value:.2f}" for value in quantiles_s))
    return expected_saves == stored_saves and quantiles_s[1] <= 1


def main() -> None:
    corpus = create_corpus()
    initial_ids = set(corpus.get_clips_by_id())
    seeds = itertools.count()
    takes = [{label: make_take(label, next(seeds)) for label in LABELS} for _ in range(CONTRIBUTOR_COUNT)]
    class_path = invite_person(corpus, "Class", Role.CONTRIBUTOR).path
    names = [f"Annotator {index}" for index in range(ANNOTATOR_COUNT)]
    with ExitStack() as stack:
        url = stack.enter_context(serve_app(corpus.directory, environment={"EARMARK_PASSWORD": PASSWORD}))
        contributors = [
            ContributorClient(
                stack.enter_context(httpx2.Client(base_url=url, timeout=120)), class_path, "Student"
            )
            for _ in takes
        ]
        pages = [
            stack.enter_context(open_page(url, invite_person(corpus, name, Role.ANNOTATOR).path, "label"))
            for name in names
        ]
        executor = stack.enter_context(ThreadPoolExecutor(CONTRIBUTOR_COUNT + ANNOTATOR_COUNT + 1))
        end_time = time.monotonic() + DURATION_S
        training = executor.submit(keep_training, corpus, end_time)
        upload_results = executor.map(upload_takes, contributors, takes)
        label_results = executor.map(press_keys, names, pages, itertools.repeat(end_time))
        uploads = [*saves for saves in upload_results]
        labels = [*saves for saves in label_results]
        training.result()

    stored_uploads = {
        (clip.group, clip.label, (corpus.load_waveform(clip).samples * 32768).astype("<i2").tobytes())
        for clip in corpus.list_clips()
        if clip.id not in initial_ids
    }
    stored_labels = {
        (opinion.annotator, label, clip_id)
        for clip_id, opinions in list_opinions(corpus).items()
        for opinion in opinions
        for label in opinion.labels
        if opinion.annotator in names
    }
    print_header("Saves", "Count", "Lost", "Misattributed", "Median (s)", "95% (s)", "Slowest (s)")
    results = [print_saves("Uploads", uploads, stored_uploads), print_saves("Labels", labels, stored_labels)]
    print(f"\nTrainings, back to back: {len(list_run_ids(corpus))}.")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
