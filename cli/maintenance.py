"""Commands that export, verify, back up and restore a corpus, and erase a group from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from earmark.cli.options import CorpusOption, InputFileArgument, JsonOption, OutputArgument, open_corpus
from earmark.cli.output import TerminalProgress, print_json, print_result, print_warning
from earmark.core.errors import EarmarkError
lazy from earmark.core.files import write_atomically
lazy from earmark.core.text import format_count
lazy from earmark.data.backup import restore_backup, write_backup
lazy from earmark.data.corpus import CorpusStore
lazy from earmark.data.erasure import purge_leftovers
lazy from earmark.data.integrity import Problem, check_integrity
lazy from earmark.data.scans import list_scans
lazy from earmark.services.annotation_export import (
    AnnotationFormat,
    collect_annotations,
    export_annotation_directory,
)
lazy from earmark.services.detection_export import collect_detections
lazy from earmark.services.erasure import erase_group, plan_group_erasure
lazy from earmark.services.exporting import export_directory


def _format_problems(problems: Sequence[Problem]) -> list[str]:
    return [f"{problem['file']}: {problem['problem']}" for problem in problems]


def _export_clips(corpus: CorpusStore, output_directory: Path, as_json: bool) -> None:
    with TerminalProgress() as progress:
        clip_count = export_directory(corpus, output_directory, progress)
    if as_json:
        print_json({"folder": str(output_directory), "clips": clip_count})
    else:
        print_result(f"Wrote {clip_count:,} clips to {output_directory}.")


def _find_latest_scan_id(corpus: CorpusStore) -> int:
    scan_id = next((scan.id for scan in list_scans(corpus) if scan.is_finished), None)
    if scan_id is None:
        raise EarmarkError("--detections requires a stored scan. Run `earmark scan` with this corpus first.")
    return scan_id


def run_export(
    output_directory: Annotated[Path, Argument(metavar="DIR")],
    format_name: Annotated[
        Literal["raven", "audacity", "textgrid", "csv"] | None,
        Option("--format", help="Write whole recordings with annotation files, instead of clips."),
    ] = None,
    uses_detections: Annotated[
        bool, Option("--detections", help="Write the detections of the latest scan, instead of annotations.")
    ] = False,
    scan_id: Annotated[
        int | None,
        Option("--scan", help="Write the detections of this scan; see `earmark scans`.", metavar="N"),
    ] = None,
    omits_audio: Annotated[bool, Option("--no-audio", help="Write only the annotation files.")] = False,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the clips as a Hugging Face audio folder or, with --format, annotations or detections."""
    corpus = open_corpus(corpus_directory)
    if format_name is None:
        if uses_detections or scan_id is not None or omits_audio:
            raise EarmarkError(
                "--detections, --scan and --no-audio require --format raven, audacity, textgrid or csv."
            )
        _export_clips(corpus, output_directory, as_json)
        return
    output_format = AnnotationFormat(format_name)
    if uses_detections and scan_id is None:
        scan_id = _find_latest_scan_id(corpus)
    with TerminalProgress() as progress:
        if scan_id is None:
            recordings = collect_annotations(corpus)
        else:
            recordings = collect_detections(corpus, scan_id, output_format, progress)
        export_annotation_directory(
            recordings, output_format, output_directory, progress, includes_audio=not omits_audio
        )
    row_count = sum(len(recording.annotations.records) for recording in recordings)
    if as_json:
        print_json(
            {
                "folder": str(output_directory),
                "format": format_name,
                "scan": scan_id,
                "recordings": len(recordings),
                "annotations": row_count,
            }
        )
    else:
        rows_text = format_count(row_count, "annotation" if scan_id is None else "detection")
        print_result(
            f"Wrote {rows_text} of {format_count(len(recordings), 'recording')} to {output_directory}."
        )


def run_check(
    remove_leftovers: Annotated[
        bool,
        Option("--remove-leftovers", help="First delete what interrupted commands left, and the cache."),
    ] = False,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify the database, the audio and the models. Exits with 1 if anything is damaged or left over."""
    corpus = open_corpus(corpus_directory)
    if remove_leftovers:
        purge_leftovers(corpus)
    with TerminalProgress() as progress:
        problems = check_integrity(corpus, progress)
    if as_json:
        print_json({"ok": not problems, "problems": problems})
    else:
        print_result(*_format_problems(problems) or ["Nothing is damaged."])
    if problems:
        raise Exit(1)


def run_backup(
    output_path: OutputArgument, corpus_directory: CorpusOption = None, as_json: JsonOption = False
) -> None:
    """Save the whole corpus, with runs and history, as one file."""
    with TerminalProgress() as progress, write_atomically(output_path) as file:
        problems = write_backup(open_corpus(corpus_directory), file, progress)
    if problems:
        print_warning(
            "Warning: the backup is incomplete, so keep your earlier ones. It restores everything but these:",
            *_format_problems(problems),
        )
    if as_json:
        print_json({"file": str(output_path), "problems": problems})
    else:
        print_result(f"Wrote {output_path}.")


def run_restore(
    backup_path: InputFileArgument, corpus_directory: CorpusOption = None, as_json: JsonOption = False
) -> None:
    """Unpack a backup into an empty corpus."""
    with TerminalProgress() as progress:
        corpus, problems = restore_backup(backup_path, open_corpus(corpus_directory).directory, progress)
    if problems:
        print_warning(
            "Warning: the backup is damaged. Everything was restored but these:", *_format_problems(problems)
        )
    clip_count = len(corpus.list_clips())
    if as_json:
        print_json({"clips": clip_count, "problems": problems})
    else:
        print_result(f"Restored {clip_count:,} clips.")


def run_erase(
    group: Annotated[str, Argument(metavar="GROUP")],
    is_confirmed: Annotated[bool, Option("--yes", help="Really erase; this can't be undone.")] = False,
    include_ungrouped: Annotated[
        bool,
        Option(
            "--include-ungrouped", help="Also erase the pending and scanned recordings that name no speaker."
        ),
    ] = False,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a person for good, with the runs and models made from their clips."""
    operation = erase_group if is_confirmed else plan_group_erasure
    with TerminalProgress() as progress:
        plan = operation(open_corpus(corpus_directory), group, progress, include_ungrouped=include_ungrouped)
    notes = plan.list_notes()
    if plan.has_ungrouped_audio:
        notes.append("--include-ungrouped erases those too.")
    if not is_confirmed:
        raise EarmarkError(" ".join([f"This would erase {plan.describe()}.", *notes, "Add --yes to do it."]))
    if as_json:
        print_json({"clips": len(plan.erased_clips), "runs": plan.run_ids, "notes": notes})
    else:
        print_result(f"Erased {plan.describe()}.", *notes)
