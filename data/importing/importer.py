"""Execution of an import plan. Commits are batched, so that repeating an interrupted import completes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, groupby

from earmark.core.errors import EarmarkError
from earmark.core.parallel import parallel_map
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.text import format_count
from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.importing.duplicates import link_near_duplicates
from earmark.data.importing.insertion import insert_staged_files
from earmark.data.importing.measurement import compute_task_size
from earmark.data.importing.notes import (
    format_ambiguous_subset_note,
    format_group_spelling_notes,
    format_multi_label_note,
    format_near_duplicate_notes,
    format_replacement_note,
    format_unconfirmed_note,
    limit_notes,
)
from earmark.data.importing.planner import ImportPlan, PlannedFile
from earmark.data.importing.queries import read_duplicate_group_members, read_group_spellings
from earmark.data.importing.reanalysis import measure_outdated_clips
from earmark.data.importing.staging import StagedFile, commit_staged_files, measure_staged_files, stage_file
from earmark.data.leftovers import create_import_staging_directory
from earmark.data.splits import save_imported_split
from earmark.data.sql import Database

_FILES_PER_COMMIT = 4000
_BYTES_PER_COMMIT = 1 << 30
_CPU_S_PER_FILE = 0.001
_BYTES_PER_CPU_S = 3e7


@dataclass
class ImportResult:
    """The outcome of an import. The field names are documented JSON keys.

    Attributes:
        added: The number of new clips.
        duplicates: The number of clips that were already stored, byte for byte, and were not added again.
        filled: The number of those that gained a label or group.
        copies: The number of added clips that are near-duplicates of another clip.
        event_free: The number of recordings that are stored as having no events, new or not.
        skipped: The `file` and `reason` of each input that was left out.
        notes: Sentences for the user.
    """

    added: int = 0
    duplicates: int = 0
    filled: int = 0
    copies: int = 0
    event_free: int = 0
    skipped: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def has_usable_input(self) -> bool:
        """Whether anything in the input is now in the corpus."""
        return bool(self.added or self.duplicates or self.event_free)

    def describe(self) -> str:
        """Return the counts as one sentence."""
        counts = {
            "already here": self.duplicates,
            "of those gained a label or group": self.filled,
            "copies of other clips, and kept on their side of every split": self.copies,
            "stored as having no events": self.event_free,
            "skipped": len(self.skipped),
        }
        clauses = [f"Added {format_count(self.added, 'clip')}"]
        clauses += [f"{count:,} {description}" for description, count in counts.items() if count]
        return "; ".join(clauses) + "."


def _save_split(db: Database, specs_by_clip_id: Mapping[int, ClipSpec]) -> list[str]:
    """Store the subsets that the specs give, or else their folds, and return notes for the user."""
    subsets = {clip_id: spec.subset for clip_id, spec in specs_by_clip_id.items() if spec.subset}
    if subsets:
        return save_imported_split(db, [subsets], uses_folds=False)
    repeat_count = min(len(spec.folds) for spec in specs_by_clip_id.values())
    folds = [
        {clip_id: spec.folds[repeat_index] for clip_id, spec in specs_by_clip_id.items()}
        for repeat_index in range(repeat_count)
    ]
    return save_imported_split(db, folds, uses_folds=True)


class _Importer:
    """Commits batches of staged files, and accumulates their effect in `result`."""

    def __init__(self, corpus: CorpusStore, result: ImportResult) -> None:
        self._corpus = corpus
        self._result = result
        self._added_ids: list[int] = []
        self._group_spellings: dict[str, None] = {}  # An ordered set.
        self._unconfirmed_count = 0
        self._multi_label_count = 0
        self._replaced_count = 0
        self._split_specs_by_clip_id: dict[int, ClipSpec] = {}
        self._ambiguous_subset_ids: set[int] = set()

    def commit_batch(self, files: Sequence[StagedFile], is_last: bool) -> None:
        """Store `files` in one transaction. The last batch also stores the split of the whole import."""
        with self._corpus.open_transaction() as db, commit_staged_files(files, self._corpus.audio_directory):
            batch = insert_staged_files(db, files)
            for clip_id, spec in batch.clip_specs:
                if spec.group:
                    self._group_spellings[spec.group] = None
                if spec.has_split:
                    first_spec = self._split_specs_by_clip_id.setdefault(clip_id, spec)
                    if first_spec.subset != spec.subset:
                        self._ambiguous_subset_ids.add(clip_id)
            if is_last and self._split_specs_by_clip_id:
                batch.notes += _save_split(db, self._split_specs_by_clip_id)
        self._added_ids += batch.added_ids
        self._unconfirmed_count += batch.unconfirmed_count
        self._multi_label_count += batch.multi_label_count
        self._replaced_count += batch.replaced_count
        self._result.event_free += batch.event_free_count
        self._result.added += len(batch.added_ids)
        self._result.duplicates += batch.exact_duplicate_count
        self._result.filled += batch.filled_count
        self._result.notes += batch.notes

    def summarize_import(self) -> None:
        """Count the near-duplicates among the committed clips, and add the notes about the whole import."""
        with self._corpus.open_database() as db:
            members = read_duplicate_group_members(db, self._added_ids)
            stored_groups = read_group_spellings(db)
        near_duplicate_pairs = []
        for _, group_members in groupby(members, lambda member: member.duplicate_group_id):
            original, *duplicates = group_members
            near_duplicate_pairs += [(original, duplicate) for duplicate in duplicates if duplicate.is_added]
        self._result.copies = len(near_duplicate_pairs)
        self._result.notes += format_group_spelling_notes(stored_groups, self._group_spellings)
        if self._unconfirmed_count:
            self._result.notes.append(format_unconfirmed_note(self._unconfirmed_count))
        if self._multi_label_count:
            self._result.notes.append(format_multi_label_note(self._multi_label_count))
        if self._ambiguous_subset_ids:
            self._result.notes.append(format_ambiguous_subset_note(len(self._ambiguous_subset_ids)))
        if self._replaced_count:
            self._result.notes.append(format_replacement_note(self._replaced_count))
        self._result.notes += format_near_duplicate_notes(near_duplicate_pairs)


def _iterate_measured_batches(
    corpus: CorpusStore, files: Sequence[PlannedFile]
) -> Iterator[Sequence[StagedFile]]:
    """Stage and measure `files` in parallel. Their staged copies exist until the iterator is exhausted."""
    with create_import_staging_directory(corpus) as staging_directory:
        staged_files = (stage_file(file, f"{staging_directory}/{index}") for index, file in enumerate(files))
        batches = batched(staged_files, compute_task_size(len(files)), strict=False)
        tasks = ((batch, corpus.cache_directory) for batch in batches)
        estimated_cpu_s = sum(_CPU_S_PER_FILE + file.source_file.size / _BYTES_PER_CPU_S for file in files)
        yield from parallel_map(measure_staged_files, tasks, estimated_cpu_s=estimated_cpu_s)


def _record_file_errors(files: Sequence[StagedFile], result: ImportResult) -> None:
    """Add the errors of unusable `files` to `result.skipped`, and those of the others to `result.notes`."""
    for file in files:
        if file.is_usable:
            result.notes += limit_notes(
                [f"Part of {file.path} was left out: {reason}." for reason in file.errors]
            )
        else:
            result.skipped += [{"file": file.path, "reason": reason} for reason in file.errors]


def execute_import_plan(
    corpus: CorpusStore,
    plan: ImportPlan,
    callback: ProgressCallback = NULL_CALLBACK,
    *,
    defers_linking: bool = False,
) -> ImportResult:
    """Add the clips of `plan` to `corpus`. Cancellation first commits the files that were measured.

    Args:
        defers_linking: Leave the search for near-duplicates, which reads every stored fingerprint, to the next
            `link_pending_duplicates`. The result then reports none.
    """
    skipped = [{"file": file, "reason": reason} for file, reason in plan.skipped]
    result = ImportResult(skipped=skipped, notes=list(plan.notes))
    importer = _Importer(corpus, result)
    pending_files: list[StagedFile] = []
    pending_bytes = 0
    completed_count = 0
    try:
        measure_outdated_clips(corpus, callback)
        for files in _iterate_measured_batches(corpus, plan.files):
            _record_file_errors(files, result)
            pending_files += [file for file in files if file.is_usable]
            pending_bytes += sum(file.size_bytes for file in files)
            completed_count += len(files)
            is_last = completed_count == len(plan.files) or callback.is_cancelled()
            if is_last or len(pending_files) >= _FILES_PER_COMMIT or pending_bytes > _BYTES_PER_COMMIT:
                importer.commit_batch(pending_files, is_last)
                pending_files = []
                pending_bytes = 0
            callback.report_progress("Adding clips", completed_count, len(plan.files))
        if not defers_linking:
            link_near_duplicates(corpus, callback)
        importer.summarize_import()
    except OSError as error:
        raise EarmarkError(
            f"The corpus could not be written to: {error.strerror}. {result.added:,} clips were added; "
            "fix the cause and run the same import again for the rest."
        ) from None
    return result
