"""Builders of annotation files, and a shorthand for reading them."""

import io

import openpyxl

from earmark.data.formats.annotations import read_annotation_file
from earmark.data.formats.reader import ReaderOptions
from earmark.data.formats.sources import wrap_bytes


def read_file(name, content, encoding=None, **columns):
    """Return the reader's result for a file of `content`, which is bytes or text."""
    file = wrap_bytes(name, content.encode() if isinstance(content, str) else content)
    return read_annotation_file(file, ReaderOptions(columns=columns, encoding=encoding))


def get_fields(result, *names):
    """Return a tuple of the attributes `names` for each spec."""
    return [tuple(getattr(spec, name) for name in names) for spec in result.specs]


def get_intervals(result):
    """Return the start, end and label of each spec."""
    return get_fields(result, "start", "end", "label")


def build_workbook(rows, merged_ranges=()):
    """Return the bytes of an xlsx file."""
    workbook = openpyxl.Workbook()
    for cells in rows:
        workbook.active.append(cells)
    for cell_range in merged_ranges:
        workbook.active.merge_cells(cell_range)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def build_textgrid(tiers):
    """Return a TextGrid in the long format. `tiers` holds (start, end, text) tuples by tier name."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", "xmax = 10"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for tier_number, (name, intervals) in enumerate(tiers.items(), start=1):
        lines += [
            f"item [{tier_number}]:",
            'class = "IntervalTier"',
            f'name = "{name}"',
            "xmin = 0",
            "xmax = 10",
        ]
        lines.append(f"intervals: size = {len(intervals)}")
        for number, (start, end, text) in enumerate(intervals, start=1):
            lines += [f"intervals [{number}]:", f"xmin = {start}", f"xmax = {end}", f'text = "{text}"']
    return "\n".join(lines) + "\n"


def build_elan_tier(name, annotations, attributes=""):
    """Return a tier of (ID, slot, slot, value) annotations, or of (ID, target ID, value) references."""
    elements = []
    for annotation_id, *targets, value in annotations:
        tag = "ALIGNABLE_ANNOTATION" if len(targets) == 2 else "REF_ANNOTATION"
        names = ("TIME_SLOT_REF1", "TIME_SLOT_REF2") if len(targets) == 2 else ("ANNOTATION_REF",)
        references = " ".join(f'{name}="{target}"' for name, target in zip(names, targets, strict=True))
        elements.append(
            f'<ANNOTATION><{tag} ANNOTATION_ID="{annotation_id}" {references}>'
            f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{tag}></ANNOTATION>"
        )
    return f'<TIER TIER_ID="{name}" {attributes}>{"".join(elements)}</TIER>'


def build_elan(*tiers, media=""):
    """Return an ELAN file whose slots t1 to t4 lie at 0.5, 1, 1.5 and 2 s, and whose slot t0 has no time."""
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{number}" TIME_VALUE="{500 * number}"/>' for number in range(1, 5)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT FORMAT="3.0">'
        f'<HEADER TIME_UNITS="milliseconds">{media}</HEADER>'
        f'<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t0"/>{slots}</TIME_ORDER>{"".join(tiers)}</ANNOTATION_DOCUMENT>'
    )
