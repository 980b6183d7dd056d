"""The sentences that an import reports about labels, groups and duplicates."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from earmark.core.clip import compute_group_key
from earmark.core.text import format_count, format_quoted_list
from earmark.data.formats.reader import ReaderResult
from earmark.data.importing.queries import DuplicateGroupMember

_MAX_LISTED_SPELLINGS = 5
_MAX_LISTED_HEADINGS = 30
_MAX_FILE_NOTES = 20


def format_group_spelling_notes(stored_groups: Iterable[str], imported_groups: Collection[str]) -> list[str]:
    """Return a note for each imported group that has several spellings, in the import or in the corpus."""
    imported_keys = set(map(compute_group_key, imported_groups))
    spellings_by_key = defaultdict(list)
    for group in dict.fromkeys([*stored_groups, *imported_groups]):
        spellings_by_key[compute_group_key(group)].append(group)
    return [
        f"The groups {format_quoted_list(spellings, _MAX_LISTED_SPELLINGS)} differ only in case or spacing, "
        f"and are treated as one group, “{spellings[0]}”."
        for key, spellings in spellings_by_key.items()
        if key in imported_keys and len(spellings) > 1
    ]


def format_near_duplicate_notes(
    pairs: Iterable[tuple[DuplicateGroupMember, DuplicateGroupMember]],
) -> list[str]:
    """Return a note for each pair of an original and its near-duplicate whose labels conflict.

    Overlapping events of one recording do not conflict.
    """
    return [
        f"{duplicate.path} (“{duplicate.label}”) is a copy of {original.name} (“{original.label}”)."
        for original, duplicate in pairs
        if original.label
        and duplicate.label not in (None, original.label)
        and not original.overlaps(duplicate)
    ]


def format_unconfirmed_note(label_count: int) -> str:
    """Return the note that `label_count` imported labels are a model's predictions."""
    return (
        f"{format_count(label_count, 'label')} arrived unconfirmed. A model's labels are never used for testing "
        "until a person confirms them."
    )


def format_conflict_note(path: str, column: str, stored_value: str, imported_value: str) -> str:
    """Return the note that an exact duplicate did not replace the stored value of `column`."""
    return (
        f"{path} is already here with the {column} “{stored_value}”, which was kept over “{imported_value}”."
    )


TIE_NOTE = (
    "Annotators are tied on some clips, which have no label until you settle them on the Agreement page. "
    "`earmark agreement` counts them."
)


def format_dispute_note(path: str, labels: Sequence[str]) -> str:
    """Return the note that a model gives alternative labels to a clip of the file at `path`."""
    return f"{path} is given the labels “{'” and “'.join(labels)}”, so it has none yet."


def format_multi_label_note(clip_count: int) -> str:
    """Return the note that `clip_count` clips have several labels."""
    return (
        f"Several labels were given for {format_count(clip_count, 'clip')}. All are kept for detection; "
        "a classifier needs one label for each clip, and leaves such clips out."
    )


def format_replacement_note(clip_count: int) -> str:
    """Return the note that annotations replaced `clip_count` whole-file clips."""
    return f"The annotations replaced {format_count(clip_count, 'whole-file clip')}."


def format_unlabeled_table_note(path: PurePosixPath, content: ReaderResult) -> str:
    """Return the note that the file at `path` has rows without a label, with the columns that it has."""
    unlabeled_count = sum(1 for spec in content.specs if not spec.label)
    problem = "has no label column"
    if content.has_label_column:
        problem = f"gives no label in {unlabeled_count:,} of {format_count(len(content.specs), 'row')}"
    if not content.headings:
        return f"{path} {problem}."
    return (
        f"{path} {problem}. Its columns are {format_quoted_list(content.headings, _MAX_LISTED_HEADINGS)}; "
        "choose the one with the labels on the Clips page or with --column label=NAME."
    )


def format_path_count_note(paths: Sequence[PurePosixPath | str], predicate: str) -> list[str]:
    """Return one note about the recordings at `paths`, with an example, or none if there are none."""
    return [f"{format_count(len(paths), 'recording')}, such as {paths[0]}, {predicate}."] if paths else []


def limit_notes(notes: Sequence[str]) -> list[str]:
    """Return the first of `notes`, and a count of the others."""
    if len(notes) <= _MAX_FILE_NOTES + 1:
        return list(notes)
    return [*notes[:_MAX_FILE_NOTES], f"There are {len(notes) - _MAX_FILE_NOTES:,} more notes like these."]


def format_ambiguous_subset_note(clip_count: int) -> str:
    """Return the note that `clip_count` identical clips were listed in more than one subset."""
    return f"Listed in more than one subset, and kept only in the first: {format_count(clip_count, 'clip')}."
