"""Division of an Ogg file into its chained streams, and of each into runs of intact pages.

FFmpeg stops at a chained stream with another format. It skips a damaged page without an error, and gives the
next page the timestamps of the lost one.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from earmark.core.audio.byte_ranges import ByteSource

OGG_SIGNATURE = b"OggS"
_PAGE_HEADER = struct.Struct("<4sxBqIIIB")
_MAX_HEADER_BYTES = _PAGE_HEADER.size + 255
_FIRST_PAGE_FLAG = 2
_MAX_FALSE_SIGNATURES = 1000
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class _Page(NamedTuple):
    offsets: range
    is_first: bool
    granule_position: int  # The number of samples up to the last packet that ends here, or -1 if none does.
    serial_number: int
    sequence_number: int


@dataclass(kw_only=True)
class PageRun:
    """Consecutive intact audio pages.

    Attributes:
        first_pages: The offsets up to the end of the first page that has a granule position.
        granule_position: That position, or 0 if no page has one.
    """

    offsets: range
    first_pages: range = range(0)
    granule_position: int = 0


@dataclass(kw_only=True)
class OggLink:
    """One stream of a chain, or several that are multiplexed.

    Attributes:
        is_start_damaged: Whether the first audio pages are lost.
    """

    headers: range
    runs: list[PageRun] = field(default_factory=list)
    is_multiplexed: bool = False
    is_start_damaged: bool = False
    is_end_damaged: bool = False


def _compute_checksum(page: bytes) -> int:
    """Return Ogg's CRC-32, which is that of zlib with the bit order reversed and no inversions."""
    reversed_page = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
    checksum = zlib.crc32(reversed_page, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(checksum.to_bytes(4, "little").translate(_REVERSED_BITS))


def _read_page(source: ByteSource, offset: int) -> _Page | None:
    """Return the page at `offset`, or None if there is no intact one."""
    header = source.read_at(offset, _MAX_HEADER_BYTES)
    if len(header) < _PAGE_HEADER.size or not header.startswith(OGG_SIGNATURE):
        return None
    _, flags, granule_position, serial_number, sequence_number, checksum, segment_count = (
        _PAGE_HEADER.unpack_from(header)
    )
    header_size = _PAGE_HEADER.size + segment_count
    size = header_size + sum(header[_PAGE_HEADER.size : header_size])
    if _compute_checksum(source.read_at(offset, size)) != checksum:
        return None
    is_first = bool(flags & _FIRST_PAGE_FLAG)
    return _Page(range(offset, offset + size), is_first, granule_position, serial_number, sequence_number)


def _iterate_intact_pages(source: ByteSource) -> Iterator[_Page]:
    offset = 0
    false_signature_count = 0
    while offset < source.size:
        page = _read_page(source, offset)
        if page is None:
            for candidate_offset in source.find_all(OGG_SIGNATURE, offset + 1):
                if (page := _read_page(source, candidate_offset)) is not None:
                    break
                false_signature_count += 1
                if false_signature_count > _MAX_FALSE_SIGNATURES:
                    return
        if page is None:
            return
        yield page
        offset = page.offsets.stop


def _add_page(link: OggLink, page: _Page, previous: _Page) -> None:
    is_adjacent = page.offsets.start == previous.offsets.stop
    link.is_multiplexed |= page.serial_number != previous.serial_number
    if not link.runs and is_adjacent and page.granule_position <= 0:
        link.headers = range(link.headers.start, page.offsets.stop)
        return
    if not link.runs:
        # A capture of a live stream skips sequence numbers here, but no bytes.
        link.is_start_damaged = not is_adjacent
        link.runs.append(PageRun(offsets=page.offsets))
    elif page.sequence_number != previous.sequence_number + 1 and not link.is_multiplexed:
        link.runs.append(PageRun(offsets=page.offsets))
    run = link.runs[-1]
    run.offsets = range(run.offsets.start, page.offsets.stop)
    if not run.granule_position and page.granule_position > 0:
        run.first_pages = run.offsets
        run.granule_position = page.granule_position


def iterate_links(source: ByteSource) -> Iterator[OggLink]:
    """Yield the chained streams of an Ogg file, in order."""
    link = None
    previous = None
    for page in _iterate_intact_pages(source):
        if link and previous and (previous.is_first or not page.is_first):
            _add_page(link, page, previous)
        else:
            if link:
                yield link
            link = OggLink(headers=page.offsets)
        previous = page
    if link and previous:
        link.is_end_damaged = source.read_at(previous.offsets.stop, 4) == OGG_SIGNATURE
        yield link
