"""A report as a file: HTML to read, or a ZIP archive with the material for a paper."""

import io
import zipfile
from collections.abc import Iterator, Sequence

from earmark.core.errors import EarmarkError
from earmark.data.corpus import CorpusStore
from earmark.reporting.html_report import (
    ReportContent,
    Target,
    build_report,
    collect_report_content,
    encode_csv,
    render_report,
)
from earmark.reporting.paper.methods_text import build_methods_text
from earmark.reporting.paper.predictions import (
    build_confusion_records,
    build_event_records,
    build_score_records,
    iterate_prediction_tables,
)
from earmark.reporting.personal_data import NO_PERSONAL_DATA, PersonalDataOptions

ARCHIVE_HTML_NAME = "report.html"


def _iterate_members(
    corpus: CorpusStore, content: ReportContent, options: PersonalDataOptions
) -> Iterator[tuple[str, bytes]]:
    runs = [*group.runs for group in content.groups]
    yield ARCHIVE_HTML_NAME, render_report(content).encode()
    yield "methods.md", build_methods_text(corpus, runs, content.detector_runs).encode()
    yield "tables/scores.csv", encode_csv(build_score_records(content.groups, content.detector_runs))
    for prefix, section in content.sections.items():
        for table in section.iterate_tables():
            yield f"tables/{prefix}{table.name}.csv", encode_csv(table.rows)
    for group in content.groups:
        for run, records in iterate_prediction_tables(corpus, group, options):
            yield f"tables/confusion-run-{run.id}.csv", encode_csv(build_confusion_records(run))
            yield f"predictions/clips-run-{run.id}.csv", encode_csv(records)
    for detector_run in content.detector_runs:
        if records := build_event_records(detector_run, options):
            yield f"predictions/events-run-{detector_run.id}.csv", encode_csv(records)


def build_report_file(
    corpus: CorpusStore,
    suffix: str,
    run_ids: Sequence[int] = (),
    personal_data_options: PersonalDataOptions = NO_PERSONAL_DATA,
    target: Target | None = None,
    chosen_ids: Sequence[int] = (),
) -> bytes:
    """Return the report for a path that ends in `suffix`. The other arguments are those of `build_report`.

    ".zip" gives the HTML, methods.md, and every table and test prediction as CSV.
    """
    if suffix.lower() in (".html", ".htm"):
        return build_report(corpus, run_ids, personal_data_options, target, chosen_ids).encode()
    if suffix.lower() != ".zip":
        raise EarmarkError(
            f"The report's path must end in .html or .zip; got the suffix {suffix!r}. "
            "Usage: earmark report OUT.html [RUN...]"
        )
    content = collect_report_content(corpus, run_ids, personal_data_options, target, chosen_ids)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        for name, data in _iterate_members(corpus, content, personal_data_options):
            archive.writestr(name, data)
    return buffer.getvalue()
