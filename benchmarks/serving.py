"""The throughput of `earmark serve` with a `quick` model for ten words, and the correctness of each reply.

Usage: serving.py [MODEL]. Without a model file, one is trained on the `commands` task. The clients are threads of
this process, so they share the server's cores.
"""

import math
import select
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import common
import numpy as np
import psutil
import tasks
from helpers.model_server import Reply, RunningServer, send_request, serve_model

from earmark import load_model
from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.parallel import limit_blas_threads

CLIP_COUNT = 200
REQUEST_COUNT = 1000
CLIENT_COUNT = 20
# A batch changes the rounding of features, and so a probability by about 0.1% of its value. Another clip's reply, even
# for the same word, has a probability that differs by far more.
MAX_LOG_RATIO = 0.01
SCAN_REPEAT_COUNT = 15  # Of all clips, which gives 50 minutes.

type Clip = tuple[bytes, dict[str, float]]  # A WAV file, and its expected probabilities.


def train_model() -> Path:
    corpus = common.get_task_corpora("commands")[0].directory
    path = common.make_directory() / "words.earmark"
    common.run_earmark(corpus, "model", common.run_earmark(corpus, "train").value["run"], path)
    return path


def load_clips(model_path: Path) -> list[Clip]:
    model = load_model(model_path)
    waveforms = (decode_audio(path) for _, path, row in tasks.list_commands() if row["split"] == "test")
    files = [encode_wav(waveform) for waveform in waveforms if waveform.duration_s == 1]
    with limit_blas_threads():
        return [
            (data, model.classify(data).probabilities)
            for data in files[:: len(files) // CLIP_COUNT][:CLIP_COUNT]
        ]


def measure_deviation(reply: Reply, name: str, expected_probabilities: dict[str, float]) -> float:
    """Return the largest absolute log ratio of a probability to the expected one; infinity for another reply."""
    if reply.status_code != 200 or reply.value[0]["file"] != name:
        return math.inf
    probabilities = reply.value[0]["probabilities"]
    return max(
        abs(math.log(probabilities[label] / expected)) for label, expected in expected_probabilities.items()
    )


def run_client(
    server: RunningServer, clips: list[Clip], indices: range, keeps_alive: bool
) -> list[tuple[float, float]]:
    """Return the latency of each request in seconds, and the deviation of its reply."""
    results = []
    headers = {} if keeps_alive else {"Connection": "close"}
    with closing(server.connect()) as connection:  # It reconnects after the server has closed it.
        for index in indices:
            data, expected_probabilities = clips[index % len(clips)]
            start_time = time.perf_counter()
            reply = send_request(connection, f"/predict?name={index}", data, headers)
            latency_s = time.perf_counter() - start_time
            results.append((latency_s, measure_deviation(reply, str(index), expected_probabilities)))
    return results


def measure_cpu_s(server: RunningServer) -> float:
    parent = psutil.Process(server.process.pid)
    return sum(sum(process.cpu_times()[:2]) for process in [parent, *parent.children(recursive=True)])


def measure_load(
    server: RunningServer, clips: list[Clip], client_count: int, keeps_alive: bool, note: str = ""
) -> None:
    request_count = min(REQUEST_COUNT, client_count * len(clips))
    start_cpu_s = measure_cpu_s(server)
    start_time = time.perf_counter()
    with ThreadPoolExecutor(client_count) as executor:
        futures = [
            executor.submit(
                run_client, server, clips, range(offset, request_count, client_count), keeps_alive
            )
            for offset in range(client_count)
        ]
        latencies_s, deviations = zip(*(*future.result() for future in futures), strict=True)
    common.print_row(
        f"{client_count}{note}",
        "yes" if keeps_alive else "no",
        f"{request_count / (time.perf_counter() - start_time):.0f}",
        f"{1000 * statistics.median(latencies_s):.0f}",
        f"{1000 * np.quantile(latencies_s, 0.99):.0f}",
        f"{1000 * (measure_cpu_s(server) - start_cpu_s) / request_count:.1f}",
        f"{sum(deviation > MAX_LOG_RATIO for deviation in deviations)} of {request_count}",
        f"{max(deviations):.2%}",
    )


def main() -> None:
    model_path = Path(sys.argv[1]) if sys.argv[1:] else train_model()
    clips = load_clips(model_path)
    samples = np.concatenate([decode_audio(data).samples for data, _ in clips])
    recording = encode_wav(Waveform(np.tile(samples, SCAN_REPEAT_COUNT), 16_000))
    start_time = time.perf_counter()
    with serve_model(model_path) as server:
        print(f"Ready after {time.perf_counter() - start_time:.1f} s.")
        common.print_header(
            "Clients",
            "Keep-alive",
            "Clips a second",
            "Median ms",
            "99th percentile ms",
            "Server CPU ms a clip",
            "Wrong replies",
            "Largest deviation",
        )
        for client_count in (1, CLIENT_COUNT):
            for keeps_alive in (True, False):
                measure_load(server, clips, client_count, keeps_alive)
        with closing(server.connect()) as connection:  # Closing it cancels the scan.
            connection.request("POST", "/scan", recording)
            measure_load(server, clips, CLIENT_COUNT, True, ", during a scan")
            if select.select([connection.sock], [], [], 0)[0]:
                print("The scan ended before the last row's requests did.")


if __name__ == "__main__":
    main()
