"""CPU time of the review of a scan with 100,000 detections of 20 labels, in 1,000 one-hour recordings.

The detections are generated, and the recordings are short stand-ins, since no step here decodes them.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np
from common import make_directory, print_header, print_row
from helpers.detection import make_event
from helpers.page_driver import PageDriver
from helpers.stored_scans import make_noise_bytes, store_scan

from earmark.core.detection.review import DetectionFilter
from earmark.data.corpus import CorpusStore
from earmark.data.detections import draw_review_sample, load_detections, save_reviews
from earmark.services.annotation_export import AnnotationFormat, export_annotation_directory
from earmark.services.detection_export import collect_detections

FILE_COUNT = 1000
EVENTS_PER_FILE = 100
SAMPLE_COUNT = 10


@contextmanager
def measure_step(title: str) -> Iterator[None]:
    start_time = time.process_time()
    yield
    print_row(title, f"{time.process_time() - start_time:.2f}")


def main() -> None:
    rng = np.random.default_rng(0)
    directory = make_directory()
    first_time = datetime(2024, 5, 1, tzinfo=UTC)
    paths = [
        directory / f"{first_time + timedelta(hours=index):%Y%m%d_%H%M%S}.WAV" for index in range(FILE_COUNT)
    ]
    for index, path in enumerate(paths):
        path.write_bytes(make_noise_bytes(index))
    events_by_file = [
        [
            make_event(start_s, start_s + 0.5, f"species {rng.integers(20)}", rng.uniform(0.5, 1))
            for start_s in rng.uniform(0, 3599, EVENTS_PER_FILE).round(3).tolist()
        ]
        for _ in paths
    ]
    corpus = CorpusStore(make_directory())
    page = PageDriver(corpus, "review")  # Imports the pages.
    print_header("Step", "CPU seconds")
    with measure_step("Store the scan"):
        scan_id = store_scan(corpus, events_by_file, paths, duration_s=3600)
    for _ in range(SAMPLE_COUNT):
        draw_review_sample(corpus, scan_id, DetectionFilter())
        table = load_detections(corpus, scan_id)
        indices = table.samples[-1].drawn_indices.tolist()
        save_reviews(corpus, scan_id, {index: table.labels[table.label_indices[index]] for index in indices})
    with measure_step("Open Review"):
        page.rerun()
    with measure_step("Filter by label"):
        page.set_value("selectbox", "Label", "species 3")
    page.set_value("selectbox", "Label", None)
    with measure_step("Store a review and run the whole page"):
        save_reviews(corpus, scan_id, {0: "background"})
        page.rerun()
    page.open_tab("review tabs", "Summary")  # Imports pandas.
    with measure_step("Summary"):
        page.rerun()
    with measure_step("Export as CSV"):
        recordings = collect_detections(corpus, scan_id, AnnotationFormat.CSV)
        export_annotation_directory(recordings, AnnotationFormat.CSV, make_directory(), includes_audio=False)


if __name__ == "__main__":
    with patch("earmark.pages.session.compute_browser_id", return_value=None):  # AppTest has no cookies.
        main()
