"""Commands that import and inspect clips."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from earmark.cli.options import (
    ColumnsOption,
    CorpusOption,
    InputFileArgument,
    JsonOption,
    MethodOption,
    WeightsOption,
    open_corpus,
    parse_key_value_pairs,
)
from earmark.cli.output import (
    TerminalProgress,
    print_json,
    print_records,
    print_result,
    print_table,
    print_warning,
    write_output_file,
)
from earmark.core.defaults import DEFAULT_METHOD, DEFAULT_PAUSE_S
from earmark.core.errors import DecodeError, EarmarkError
lazy from earmark.core.audio.decoding import stream_audio
lazy from earmark.core.dsp.segmentation import segment_recording
lazy from earmark.core.inference.methods import create_recipe
lazy from earmark.data.formats.sources import wrap_local_file
lazy from earmark.data.importing.importer import ImportResult
lazy from earmark.data.importing.reanalysis import link_pending_duplicates
lazy from earmark.reporting.records import build_clip_records
lazy from earmark.services.demo import encode_demo_scan_recording, import_demo_recordings
lazy from earmark.services.importing import import_demo, import_paths
lazy from earmark.services.labeling import find_suspect_labels
lazy from earmark.services.metadata import merge_metadata, preview_metadata_merge

_CLIP_TABLE_COLUMNS = ("id", "name", "label", "group", "split", "start", "end", "duration")

_EncodingOption = Annotated[
    str | None, Option("--encoding", help="The text encoding of tables, such as gbk. Detected by default.")
]


def _report_import(result: ImportResult, as_json: bool) -> None:
    """Print `result`, and raise `EarmarkError` if no file was usable."""
    print_warning(*(f"Skipped {item['file']}: {item['reason']}." for item in result.skipped), *result.notes)
    if as_json:
        print_json(
            {
                "added": result.added,
                "duplicates": result.duplicates,
                "filled": result.filled,
                "copies": result.copies,
                "event_free": result.event_free,
                "skipped": result.skipped,
                "notes": result.notes,
            }
        )
    else:
        print_result(result.describe())
    if not result.has_usable_input:
        raise EarmarkError("Nothing usable was found. Name sound files, or folders or zips that hold them.")


def run_demo(
    adds_recordings: Annotated[
        bool, Option("--recordings", help="Add annotated recordings, for a detector, instead of clips.")
    ] = False,
    output_path: Annotated[
        Path | None,
        Option("--save-recording", metavar="OUT.wav", help="Add nothing, but write a new recording to scan."),
    ] = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add synthetic demo sounds."""
    if output_path is None:
        import_sounds = import_demo_recordings if adds_recordings else import_demo
        _report_import(import_sounds(open_corpus(corpus_directory)), as_json)
        return
    if adds_recordings:
        raise EarmarkError("--save-recording adds nothing to the corpus; run --recordings separately.")
    if output_path.suffix.lower() != ".wav":
        raise EarmarkError(f"--save-recording must end in .wav; got {output_path}.")
    write_output_file(output_path, encode_demo_scan_recording(), as_json)


def run_import(
    source_paths: Annotated[list[Path], Argument(metavar="SOURCE...", readable=False)],
    pattern: Annotated[
        str | None, Option("--pattern", help="Read labels from names, as in '{label}_{group}_{take}'.")
    ] = None,
    column_roles: ColumnsOption = None,
    encoding: _EncodingOption = None,
    is_partial: Annotated[
        bool, Option("--partial", help="The annotations omit some events: the rest is no negative example.")
    ] = False,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add files, folders and zips."""
    columns = parse_key_value_pairs(column_roles, "--column")
    corpus = open_corpus(corpus_directory)
    with TerminalProgress() as progress:
        result = import_paths(
            corpus, source_paths, pattern, columns, progress, encoding=encoding, is_partial=is_partial
        )
    _report_import(result, as_json)


def run_attach(
    table_path: Annotated[Path, Argument(metavar="TABLE", exists=True, dir_okay=False)],
    by_person: Annotated[bool, Option("--by-person", help="Match rows to groups, not to files.")] = False,
    column_roles: ColumnsOption = None,
    encoding: _EncodingOption = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Let the table win where it conflicts.")] = False,
    is_preview: Annotated[bool, Option("--preview", help="Change nothing.")] = False,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a table's labels and columns to clips that are already here."""
    columns = parse_key_value_pairs(column_roles, "--column")
    table = wrap_local_file(table_path, table_path.name)
    operation = preview_metadata_merge if is_preview else merge_metadata
    merge = operation(open_corpus(corpus_directory), table, columns, by_person, overwrite, encoding)
    print_warning(*merge.notes)
    if as_json:
        print_json(
            {
                "matched": merge.matched_count,
                "changes": len(merge.changes),
                "unmatched": merge.unmatched,
                "conflicts": merge.conflicts,
            }
        )
        return
    for records in filter(None, (merge.unmatched, merge.conflicts)):
        print_table(records)
    print_result(merge.describe())


def run_clips(corpus_directory: CorpusOption = None, as_json: JsonOption = False) -> None:
    """List the clips."""
    corpus = open_corpus(corpus_directory)
    link_pending_duplicates(corpus)
    records = build_clip_records(corpus)
    if as_json:
        print_json(records)
    else:
        print_table([{column: record[column] for column in _CLIP_TABLE_COLUMNS} for record in records])


def run_segment(
    path: InputFileArgument,
    pause_s: Annotated[
        float, Option("--pause", min=0.02, max=60, help="Seconds of quiet that separate two sounds.")
    ] = DEFAULT_PAUSE_S,
    corpus_directory: CorpusOption = None,  # Unused; every command accepts --corpus.
    as_json: JsonOption = False,
) -> None:
    """Find the separate sounds in a recording."""
    try:
        intervals = segment_recording(stream_audio(path), pause_s)
    except DecodeError as error:
        raise DecodeError(error.reason, path) from None
    print_records([{"start": interval.start, "end": interval.end} for interval in intervals], as_json)


def run_suspects(
    method: MethodOption = DEFAULT_METHOD,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """List probably mislabelled clips, likeliest first. No prediction is shown for a test clip."""
    recipe = create_recipe(method, weights_directory=weights_directory)
    with TerminalProgress() as progress:
        suspects = find_suspect_labels(open_corpus(corpus_directory), recipe, progress)
    records = [
        {
            "id": suspect.clip.id,
            "name": suspect.clip.name,
            "label": suspect.clip.label,
            "suggested": suspect.suggested_label,
            "score": suspect.score,
        }
        for suspect in suspects
    ]
    print_records(records, as_json)
