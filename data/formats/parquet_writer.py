"""Parquet output, in which every column has a declared type and text stays text."""

import json
from collections.abc import Mapping, Sequence

lazy import pyarrow
lazy import pyarrow.json as arrow_json
lazy import pyarrow.parquet as arrow_parquet

_MIN_BLOCK_BYTES = 1 << 20


def format_records_parquet(
    records: Sequence[Mapping[str, object]], text_columns: Sequence[str], list_columns: Sequence[str] = ()
) -> bytes:
    """Return the non-empty `records` as a Parquet file. A missing key becomes null.

    Args:
        text_columns: Names of the string columns.
        list_columns: Names of the columns that hold lists of strings.
    """
    fields = [(name, pyarrow.string()) for name in text_columns]
    fields += [(name, pyarrow.list_(pyarrow.string())) for name in list_columns]
    # Parsing JSON avoids `Table.from_pylist`, which spends 0.6 s importing pandas.
    lines = [json.dumps(record).encode() for record in records]
    table = arrow_json.read_json(
        pyarrow.BufferReader(b"\n".join(lines)),
        read_options=arrow_json.ReadOptions(block_size=_MIN_BLOCK_BYTES + max(map(len, lines))),
        parse_options=arrow_json.ParseOptions(explicit_schema=pyarrow.schema(fields)),
    )
    output = pyarrow.BufferOutputStream()
    arrow_parquet.write_table(table, output)
    return bytes(output.getvalue())
