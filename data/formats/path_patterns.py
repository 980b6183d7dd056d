"""Labels, groups and splits that are encoded in file and directory names."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from earmark.core.errors import EarmarkError
from earmark.core.text import normalize_label
from earmark.data.formats.clip_spec import SUBSET_ALIASES, ClipSpec

_MAX_FIELD_COUNT = 8
_MAX_NAME_LENGTH = 255  # The limit of file systems, which a name in an archive can exceed.
_WILDCARD = "*"
_NUMBER_FIELDS = frozenset(("take", "fold"))
# Fields with no separator between them meet where a digit meets another character.
_DIGIT_BOUNDARY = r"(?:(?<=[^\d _/-])[ _-]?(?=\d)|(?<=\d)[ _-]?(?=[^\d _/-]))"
_FIELD_ALIASES = frozendict(speaker="group")
_GENERIC_DIRECTORY_NAMES = frozenset(
    ("audio", "audios", "wav", "wavs", "clips", "data", "dataset", "recordings", "sounds", "files")
)
# The speaker is everything before `_nohash_`, unless a word precedes the data set's hexadecimal ID.
_SPEECH_COMMANDS_STEM = re.compile(r"(?:.*_([0-9a-f]{8})|(.+?))_nohash_\d+.*", re.IGNORECASE)
_FOLD_DIRECTORY_NAME = re.compile(r"fold[ _-]?(\d+)", re.IGNORECASE)


def _validate_pattern(pattern: str, field_names: Sequence[str], literals: Sequence[str]) -> None:
    names = [name for name in field_names if name not in ("", _WILDCARD)]  # `{}` is an anonymous field.
    has_stray_brace = any("{" in literal or "}" in literal for literal in literals)
    if not names or len(set(names)) < len(names) or has_stray_brace:
        raise EarmarkError(
            f"A pattern names each field once, in braces, such as {{label}}_{{group}}_{{take}}; got “{pattern}”."
        )
    if len(field_names) > _MAX_FIELD_COUNT:
        raise EarmarkError(f"A pattern has up to {_MAX_FIELD_COUNT} fields; got “{pattern}”.")
    for (left_name, right_name), literal in zip(pairwise(field_names), literals[1:-1], strict=True):
        if _is_unseparated(left_name, literal, right_name) and (left_name in _NUMBER_FIELDS) == (
            right_name in _NUMBER_FIELDS
        ):
            raise EarmarkError(
                "A pattern needs a separator such as _ between two fields, unless one of them is a number: "
                f"{{take}} or {{fold}}; got “{pattern}”."
            )


def _is_unseparated(left_name: str, literal: str, right_name: str) -> bool:
    return not literal and _WILDCARD not in (left_name, right_name)


def _compile_pattern(field_names: Sequence[str], literals: Sequence[str]) -> re.Pattern[str]:
    """Return an expression with one group for each field. `literals` holds the text around the fields."""
    suffixes = [re.escape(literal) for literal in literals[1:]]
    number_indices = set()
    for index, (left_name, right_name) in enumerate(pairwise(field_names)):
        if _is_unseparated(left_name, literals[index + 1], right_name):
            suffixes[index] = _DIGIT_BOUNDARY
            number_indices.add(index if left_name in _NUMBER_FIELDS else index + 1)
    suffixes[-1] += r"\Z"
    expression = re.escape(literals[0])
    for index, (name, suffix) in enumerate(zip(field_names, suffixes, strict=True)):
        field_expression = "([^/]*?)" if name == _WILDCARD else "([^/]+?)"
        if index in number_indices:
            expression += rf"(\d++){suffix}"
        elif name == "label":
            # Only the label is greedy, so it receives surplus separators: dog_bark_ann_1 is “dog_bark”.
            expression += f"([^/]+){suffix}"
        elif index + 1 in number_indices:
            expression += field_expression + suffix
        else:
            # The next field accepts any text, so the first match is final. This bounds the backtracking.
            expression += f"(?>{field_expression}{suffix})"
    return re.compile(expression, re.IGNORECASE)


class PathPattern:
    """A pattern such as `{label}_{group}_{take}`, for a file's stem or, with slashes, the end of its path."""

    def __init__(self, pattern: str) -> None:
        posix_pattern = pattern.strip().replace("\\", "/")
        tokens = re.split(r"(\{\w*\}|\*)", re.sub(r"\.\w{2,4}$", "", posix_pattern))
        literals = tokens[::2]
        names = [token.strip("{}").lower() for token in tokens[1::2]]
        self._field_names = [_FIELD_ALIASES.get(name, name) for name in names]
        _validate_pattern(pattern, self._field_names, literals)
        self._depth = posix_pattern.count("/") + 1
        self._expression = _compile_pattern(self._field_names, literals)

    def parse_path(self, path: PurePosixPath) -> ClipSpec | None:
        """Return the spec that `path` encodes, or None if it doesn't match. Other fields become metadata."""
        path_components = (*path.parent.parts, path.stem)[-self._depth :]
        if max(map(len, path_components)) > _MAX_NAME_LENGTH:
            return None
        match = self._expression.fullmatch("/".join(path_components))
        if not match:
            return None
        values = dict(zip(self._field_names, match.groups(), strict=True))
        values.pop("", None)
        values.pop(_WILDCARD, None)
        label = normalize_label(values.pop("label", None))
        group = normalize_label(values.pop("group", None))
        fold = normalize_label(values.pop("fold", None))
        subset = SUBSET_ALIASES.get(values.pop("split", "").casefold())
        return ClipSpec(
            label=label,
            group=group,
            subset=subset,
            folds=(fold,) if fold else (),
            has_label_field="label" in self._field_names,
            metadata=values,
        )


def _parse_directories(
    path: PurePosixPath, root_name: str, is_root_label: bool
) -> tuple[ClipSpec, list[str]]:
    """Return a spec with the split and speaker of `path`, and the directory names that encode no split."""
    spec = ClipSpec(subset=SUBSET_ALIASES.get(root_name.casefold()))
    directory_names = []
    for name in path.parts[:-1]:
        if match := _FOLD_DIRECTORY_NAME.fullmatch(name):
            spec.folds = (match[1],)
        elif name.casefold() in SUBSET_ALIASES:
            spec.subset = SUBSET_ALIASES[name.casefold()]
        else:
            directory_names.append(name)
    if match := _SPEECH_COMMANDS_STEM.fullmatch(path.stem):
        spec.group = normalize_label(match[1] or match[2])
    if not directory_names and is_root_label and not spec.has_split:
        directory_names.append(root_name)
    return spec, directory_names


def read_directory_labels(
    paths: Sequence[PurePosixPath], root_name: str, is_root_label: bool
) -> list[ClipSpec]:
    """Return a spec for each path, with its directory as the label and that directory's parent as the group.

    Directories such as `train`, `test` and `fold1` give the split instead.

    Args:
        paths: Paths relative to the root directory.
        root_name: The name of the root directory.
        is_root_label: Whether `root_name` is the label of the files that lie directly in it.
    """
    parsed_paths = [_parse_directories(path, root_name, is_root_label) for path in paths]
    has_generic_leaves = all(
        names[-1].casefold() in _GENERIC_DIRECTORY_NAMES for _, names in parsed_paths if names
    )
    has_group_level = len({names[-2] for _, names in parsed_paths if len(names) > 1}) > 1
    for spec, names in parsed_paths:
        if has_generic_leaves:
            names = names[:-1]
        elif has_group_level and len(names) > 1:
            spec.group = spec.group or normalize_label(names[-2])
        spec.label = normalize_label(names[-1]) if names else None
    return [spec for spec, _ in parsed_paths]
