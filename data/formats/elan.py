"""Reader of ELAN annotation files (.eaf)."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import unquote
lazy from xml.etree import ElementTree

from earmark.core.errors import ParseError
from earmark.core.text import format_count, normalize_label
from earmark.data.formats.clip_spec import ClipSpec, parse_number
from earmark.data.formats.reader import Document, ReaderResult
from earmark.data.formats.tiers import Interval, Tier, convert_tiers

_MALFORMED_REASON = "it is not an ELAN annotation file, or it is damaged"

# A start and an end in milliseconds; None if the annotation is not aligned with the recording.
type _Span = tuple[float, float] | None


def _parse_xml(document: Document) -> ElementTree.Element:
    if "<!DOCTYPE" in document.text:  # Only a document type can declare entities, which expand without limit.
        raise ParseError("it has a document type declaration, which ELAN never writes", document.path)
    try:
        root = ElementTree.fromstring(document.text.lstrip())
    except ElementTree.ParseError, ValueError:
        raise ParseError(_MALFORMED_REASON, document.path) from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise ParseError(_MALFORMED_REASON, document.path)
    header = root.find("HEADER")
    if header is not None and (unit := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
        raise ParseError(f"its times are in “{unit}”; save it with times in milliseconds", document.path)
    return root


def _parse_milliseconds(text: str, path: PurePath) -> float:
    number = parse_number(text)
    if number is None or number < 0:
        raise ParseError(f"it has “{text[:80]}” where a time in milliseconds belongs", path)
    return number


def _read_media(root: ElementTree.Element, path: PurePath) -> tuple[list[str], float]:
    """Return the spellings of the linked recording, best first, and the millisecond at which its times start."""
    descriptors = sorted(
        root.iterfind("HEADER/MEDIA_DESCRIPTOR"),
        key=lambda descriptor: not descriptor.get("MIME_TYPE", "").startswith("audio"),
    )
    origins_ms = [_parse_milliseconds(item.get("TIME_ORIGIN", "0"), path) for item in descriptors]
    files = [
        unquote(url).removeprefix("file://").removeprefix("./")
        for descriptor, origin_ms in zip(descriptors, origins_ms, strict=True)
        if origin_ms == origins_ms[0]
        for url in (descriptor.get("RELATIVE_MEDIA_URL"), descriptor.get("MEDIA_URL"))
        if url
    ]
    return list(dict.fromkeys([*files, ""])), origins_ms[0] if origins_ms else 0


def _read_spans(root: ElementTree.Element, path: PurePath) -> dict[str, _Span]:
    """Return the span of each annotation, by ID. A reference annotation has the span of its target."""
    times_ms: dict[str | None, float | None] = {}
    for slot in root.iterfind("TIME_ORDER/TIME_SLOT"):
        text = slot.get("TIME_VALUE")
        times_ms[slot.get("TIME_SLOT_ID")] = None if text is None else _parse_milliseconds(text, path)
    spans: dict[str, _Span] = {}
    for element in root.iterfind("TIER/ANNOTATION/ALIGNABLE_ANNOTATION"):
        slot_ids = (element.get("TIME_SLOT_REF1"), element.get("TIME_SLOT_REF2"))
        if not all(slot_id in times_ms for slot_id in slot_ids):
            raise ParseError("an annotation refers to a time slot that it doesn't have", path)
        start_ms, end_ms = (times_ms[slot_id] for slot_id in slot_ids)
        is_aligned = start_ms is not None and end_ms is not None
        spans[element.get("ANNOTATION_ID", "")] = (start_ms or 0, end_ms or 0) if is_aligned else None
    targets = {
        element.get("ANNOTATION_ID", ""): element.get("ANNOTATION_REF", "")
        for element in root.iterfind("TIER/ANNOTATION/REF_ANNOTATION")
    }
    for annotation_id in targets:
        chain = set()
        target_id = annotation_id
        while target_id not in spans:
            if target_id in chain or target_id not in targets:
                raise ParseError("an annotation refers to itself, or to one that it doesn't have", path)
            chain.add(target_id)
            target_id = targets[target_id]
        spans |= dict.fromkeys(chain, spans[target_id])
    return spans


def _read_tier(element: ElementTree.Element, spans: Mapping[str, _Span], origin_ms: float) -> Tier:
    intervals = []
    for annotation in element.iterfind("ANNOTATION/*"):
        if span := spans.get(annotation.get("ANNOTATION_ID", "")):
            start_s, end_s = ((origin_ms + time_ms) / 1000 for time_ms in span)
            intervals.append(
                Interval(start_s, end_s, normalize_label(annotation.findtext("ANNOTATION_VALUE")))
            )
    return Tier(
        name=element.get("TIER_ID", ""),
        intervals=intervals,
        speaker=normalize_label(element.get("PARTICIPANT")),
        type_name=element.get("LINGUISTIC_TYPE_REF", ""),
        annotator=normalize_label(element.get("ANNOTATOR")),
        is_dependent="PARENT_REF" in element.attrib,
    )


def _has_labels(tier: Tier) -> bool:
    return any(interval.label for interval in tier.intervals)


def read_elan(document: Document) -> ReaderResult:
    """Return a spec for each annotation of the tiers that `convert_tiers` selects."""
    root = _parse_xml(document)
    files, origin_ms = _read_media(root, document.path)
    spans = _read_spans(root, document.path)
    elements = root.findall("TIER")
    tiers = [_read_tier(element, spans, origin_ms) for element in elements]
    speakers_by_tier: dict[str | None, str | None] = {tier.name: tier.speaker for tier in tiers}
    for tier, element in zip(tiers, elements, strict=True):
        tier.speaker = tier.speaker or speakers_by_tier.get(element.get("PARENT_REF"))
        speakers_by_tier[tier.name] = tier.speaker
    # A tier of blank annotations only segments the recording, for the tiers that depend on it.
    if any(map(_has_labels, tiers)):
        tiers = [tier for tier in tiers if _has_labels(tier) or not tier.intervals]
    else:
        tiers = [tier for tier in tiers if not tier.is_dependent]
    unaligned_count = sum(span is None for span in spans.values())
    notes = []
    if unaligned_count:
        count = format_count(unaligned_count, "annotation")
        if not any(tier.intervals for tier in tiers):
            raise ParseError(f"it has {count}, but none with a start and an end", document.path)
        notes.append(f"{document.path} has {count} without a start or an end, left out.")
    result = convert_tiers(tiers, document, notes)
    for spec in result.specs:
        spec.file = files[0]
        spec.alternative_files = tuple(files[1:])
    if result.specs or not files[0]:
        return result
    return replace(result, empty_specs=(ClipSpec(file=files[0], alternative_files=tuple(files[1:])),))
