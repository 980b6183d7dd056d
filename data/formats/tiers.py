"""Selection of the tiers that give labels and groups, in formats that annotate a recording in tiers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from earmark.core.errors import ParseError
from earmark.core.text import format_quoted_list, normalize_label
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.headings import HEADINGS, normalize_heading
from earmark.data.formats.reader import Document, ReaderResult

_MAX_LISTED_TIERS = 10
_COMMENT_NAMES = frozenset(("note", "comment", "remark"))
# Names, in the singular, that say what a tier describes and not who speaks in it.
_LAYER_NAMES = _COMMENT_NAMES | {
    *HEADINGS["label"], "phone", "phoneme", "phonetic", "phon", "syllable", "segment", "sentence", "utterance",
    "phrase", "morph", "morpheme", "gloss", "translation", "transcript", "transcription", "text", "ortho",
    "orthography", "tone", "vowel", "consonant", "pos", "ipa", "event", "sound", "call", "song", "motif", "bout",
    "type", "quality", "noise", "silence", "speech", "emotion", "language", "default", "tier", "ort", "mau", "kan",
}  # fmt: skip
# The Montreal Forced Aligner writes `Ann - words`, and ELAN's convention is `words@Ann`.
_SPEAKER_FIRST_NAME = re.compile(r"(?P<speaker>.{1,100}) - (?P<layer>\w{1,100})")
_SPEAKER_LAST_NAME = re.compile(r"(?P<layer>[^@]++)@(?P<speaker>.+)")


class Interval(NamedTuple):
    """An annotation of a tier, in seconds from the start of the recording."""

    start_s: float
    end_s: float
    label: str | None
    is_confirmed: bool = True


@dataclass(kw_only=True)
class Tier:
    """A named sequence of intervals.

    Attributes:
        speaker: The participant, if the format states one.
        type_name: The kind of annotation, if the format states one; it selects tiers as their name does.
        is_dependent: Whether the tier describes the intervals of another.
    """

    name: str
    intervals: list[Interval] = field(default_factory=list)
    speaker: str | None = None
    type_name: str = ""
    annotator: str | None = None
    is_dependent: bool = False


def _is_named_in(name: str, singular_names: frozenset[str]) -> bool:
    """Return whether a word of `name`, or all of it, is among `singular_names` or their plurals."""
    words = [normalize_heading(name), *re.findall(r"[^\W\d_]+", name.casefold())]
    return any(word in singular_names or word.removesuffix("s") in singular_names for word in words)


def _split_name(tier: Tier) -> tuple[str | None, str]:
    """Return the speaker that the tier states, and the rest of its name."""
    match = _SPEAKER_LAST_NAME.fullmatch(tier.name) or _SPEAKER_FIRST_NAME.fullmatch(tier.name)
    if match:
        return tier.speaker or normalize_label(match["speaker"]), match["layer"]
    return tier.speaker, tier.name


def _share_boundaries(tiers: Sequence[Tier]) -> bool:
    """Return whether most intervals of a tier start or end with those of an earlier one, as layers do."""
    starts: set[float] = set()
    ends: set[float] = set()
    for tier in tiers:
        shared_count = sum(
            interval.start_s in starts or interval.end_s in ends for interval in tier.intervals
        )
        if 2 * shared_count > len(tier.intervals):
            return True
        starts.update(interval.start_s for interval in tier.intervals)
        ends.update(interval.end_s for interval in tier.intervals)
    return False


def _are_named_after_speakers(tiers: Sequence[Tier]) -> bool:
    names = {normalize_heading(tier.name) for tier in tiers}
    return (
        len(names) == len(tiers) > 1
        and not any(tier.is_dependent or _split_name(tier)[0] for tier in tiers)
        and not any(_is_named_in(tier.name, _LAYER_NAMES) for tier in tiers)
        and not _share_boundaries(tiers)
    )


def _select_tiers(tiers: Sequence[Tier], label_name: str) -> list[Tier]:
    """Return the tiers that `label_name` names; otherwise all but those for comments."""
    key = label_name.casefold()
    named_tiers = [tier for tier in tiers if tier.name.casefold() == key] or [
        tier for tier in tiers if key in (_split_name(tier)[1].casefold(), tier.type_name.casefold())
    ]
    if key and named_tiers:
        return named_tiers
    content_tiers = [tier for tier in tiers if not _is_named_in(tier.name, _COMMENT_NAMES)]
    return content_tiers if any(tier.intervals for tier in content_tiers) else list(tiers)


def convert_tiers(tiers: Sequence[Tier], document: Document, notes: Sequence[str] = ()) -> ReaderResult:
    """Return a spec for each interval of one tier, or of one tier for each speaker, who becomes the group.

    The label column selects tiers by name. The group column `tier` states that each tier is a speaker.

    Raises:
        ParseError: Several tiers describe the same speaker, and none is selected.
    """
    headings = tuple(tier.name for tier in tiers)
    label_name = document.columns.get("label", "")
    group_name = document.columns.get("group")
    selected_tiers = _select_tiers(tiers, label_name)
    is_tier_group = (group_name or "").casefold() == "tier"
    if is_tier_group or _are_named_after_speakers(selected_tiers):
        selected_tiers = [replace(tier, speaker=normalize_label(tier.name)) for tier in selected_tiers]
        if not is_tier_group and group_name != "" and any(tier.intervals for tier in selected_tiers):
            names = format_quoted_list([tier.name for tier in selected_tiers], _MAX_LISTED_TIERS)
            notes = [*notes, f"The tiers of {document.path} were read as speakers, each a group: {names}."]
    filled_tiers = [tier for tier in selected_tiers if tier.intervals]
    speakers = [_split_name(tier)[0] for tier in filled_tiers]
    if len(filled_tiers) > 1 and (None in speakers or len(set(speakers)) < len(speakers)):
        names = ", ".join(tier.name for tier in filled_tiers[:_MAX_LISTED_TIERS])
        raise ParseError(
            f"it has several tiers ({names}); name one as the label column, "
            "or name “tier” as the group column if each is a speaker",
            document.path,
        )
    specs = [
        ClipSpec(
            label=interval.label,
            group=None if group_name == "" else speaker,
            start=max(0.0, interval.start_s),
            end=interval.end_s,
            annotator=tier.annotator,
            confirmed=interval.is_confirmed,
        )
        for tier, speaker in zip(filled_tiers, speakers, strict=True)
        for interval in tier.intervals
    ]
    return ReaderResult(specs=specs, headings=headings, notes=tuple(notes))
