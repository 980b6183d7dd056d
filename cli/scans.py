"""The command that lists, summarizes and deletes stored scans."""

from typing import Annotated, Any

from typer import Argument, Option

from earmark.cli.options import CorpusOption, JsonOption, open_corpus
from earmark.cli.output import print_json, print_records, print_result, print_table
from earmark.core.errors import EarmarkError
lazy from earmark.core.detection.review import DetectionFilter
lazy from earmark.data.corpus import CorpusStore
lazy from earmark.data.detections import load_detections
lazy from earmark.data.scan_edits import delete_scan
lazy from earmark.data.scans import get_scan, list_scanned_files, list_scans
lazy from earmark.reporting.scan_tables import (
    build_precision_fields,
    build_scan_record,
    format_review_progress,
    summarize_detections,
)

_JSON_ONLY_KEYS = ("labels", "remaining_precision", "remaining_precision_interval", "sampled")


def _print_summary(corpus: CorpusStore, scan_id: int, as_json: bool) -> None:
    with corpus.open_database():
        scan = get_scan(corpus, scan_id)
        table = load_detections(corpus, scan_id)
        summary = summarize_detections(table, list_scanned_files(corpus, scan_id), DetectionFilter())
    progress = table.compute_progress(table.compute_mask(DetectionFilter()))
    tables: dict[str, list[dict[str, Any]]] = {
        "by_label": summary.by_label,
        "by_recording": summary.by_recording,
        "by_hour": summary.by_hour,
        "by_day": summary.by_day,
    }
    if as_json:
        print_json(build_scan_record(scan) | build_precision_fields(progress) | tables)
        return
    print_result(format_review_progress(progress))
    for records in filter(None, tables.values()):
        print()
        print_table(
            [
                {key: value for key, value in record.items() if key not in _JSON_ONLY_KEYS}
                for record in records
            ]
        )


def run_scans(
    scan_id: Annotated[int | None, Argument(metavar="[SCAN]", help="The scan to summarize.")] = None,
    is_deleted: Annotated[
        bool, Option("--delete", help="Delete SCAN, with its reviews and uploads.")
    ] = False,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the stored scans, or count the detections of one by label, recording, hour and day."""
    corpus = open_corpus(corpus_directory)
    if scan_id is None and is_deleted:
        raise EarmarkError("--delete requires the number of a scan. `earmark scans` lists them.")
    if scan_id is None:
        print_records(list(map(build_scan_record, list_scans(corpus))), as_json)
    elif not is_deleted:
        _print_summary(corpus, scan_id, as_json)
    else:
        delete_scan(corpus, scan_id)
        if as_json:
            print_json({"deleted": scan_id})
        else:
            print_result(f"Deleted scan {scan_id}.")
