"""The columns of a table that give each clip's labels, and whether a person or a model gave them."""

from functools import cache

from earmark.core.text import normalize_label
from earmark.data.formats.clip_spec import parse_confidence
from earmark.data.formats.headings import (
    EXPORT_HEADINGS,
    MANUAL_LABEL_HEADING,
    MODEL_LABEL_HEADINGS,
    ColumnOverrides,
    get_candidate_headings,
)
from earmark.data.formats.table_reader import Row, Table

# The values that a spreadsheet shows for a formula that failed.
SPREADSHEET_ERRORS = frozenset(
    ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!")
)
_PRESENCE_VALUES = frozenset(("POS", "NEG", "UNK"))


def is_common_voice_table(table: Table) -> bool:
    """Return whether `table` has the columns of Common Voice."""
    return table.has_columns("clientid", "path", "sentence")


def _find_class_columns(table: Table) -> dict[int, str]:
    """Return the heading, by index, of each column that says POS, NEG or UNK for one class."""
    return {
        index: heading
        for index, heading in enumerate(table.headings)
        if heading
        and any(table.iterate_cells(index))
        and all(cell.upper() in _PRESENCE_VALUES for cell in table.iterate_cells(index))
    }


class LabelColumns:
    """Reads the labels of a table's rows.

    Attributes:
        indices: The columns that supply labels.
    """

    def __init__(self, table: Table, columns: ColumnOverrides, has_intervals: bool) -> None:
        is_automatic = "label" not in columns
        self._index = table.find_column(*get_candidate_headings("label", columns))
        if self._index is None and is_automatic and is_common_voice_table(table):
            self._index = table.find_column("sentence")
        self._heading = "" if self._index is None else table.normalized_headings[self._index]
        self._is_model_column = self._heading in MODEL_LABEL_HEADINGS
        self._manual_index = table.find_column(MANUAL_LABEL_HEADING) if self._is_model_column else None
        self._prefers_manual_label = is_automatic
        has_class_columns = self._index is None and is_automatic and has_intervals
        self._class_columns = _find_class_columns(table) if has_class_columns else {}
        self._presence_index = table.find_column("present") if table.has_columns("segmentid") else None
        self._confirmed_index = table.find_column(EXPORT_HEADINGS["confirmed"])
        self._confidence_index = table.find_confidence_column(has_intervals)
        self._errors = frozenset() if table.is_export else SPREADSHEET_ERRORS
        self._has_intervals = has_intervals
        self._normalize_label = cache(normalize_label)
        self.indices = list(self._class_columns) if self._index is None else [self._index]

    def parse_labels(self, row: Row, has_interval: bool) -> list[str | None]:
        """Return the label of each clip that `row` describes. With none, it states that nothing is there."""
        if self._class_columns:
            return self._parse_class_cells(row)
        text = row.get_cell(self._index)
        if self._is_model_column:
            manual_text = row.get_cell(self._manual_index)
            if manual_text and self._prefers_manual_label:
                text = manual_text
            elif text.casefold() == "noid":
                text = ""
        elif self._is_absence(row, text, has_interval):
            return []
        if text in self._errors:
            return [None]
        if self._heading == "eventlabels":  # The weak labels of DCASE.
            return list(dict.fromkeys(map(self._normalize_label, text.split(","))))
        return [self._normalize_label(text)]

    def _is_absence(self, row: Row, text: str, has_interval: bool) -> bool:
        if self._presence_index is not None:  # AudioSet.
            return row.cells[self._presence_index] == "NOT_PRESENT"
        if self._index is not None and self._has_intervals and not has_interval and not text:
            return True  # A table of events lists a recording without any by its name alone.
        # BirdNET writes this row for a recording without detections.
        return text == "nocall" and self._heading == "commonname" and self._confidence_index is not None

    def _parse_class_cells(self, row: Row) -> list[str | None]:
        values = {heading: row.cells[index].upper() for index, heading in self._class_columns.items()}
        labels = [self._normalize_label(heading) for heading, value in values.items() if value == "POS"]
        if not labels and set(values.values()) != {"NEG"}:
            return [None]
        return labels

    def is_confirmed(self, row: Row) -> bool:
        """Return whether a person gave the labels of `row`."""
        if self._confirmed_index is not None and (confirmation := row.cells[self._confirmed_index]):
            return confirmation.casefold() != "false"
        if self._is_model_column:
            manual_text = row.get_cell(self._manual_index)
            return bool(manual_text) and (
                self._prefers_manual_label or manual_text == row.get_cell(self._index)
            )
        return self._heading == MANUAL_LABEL_HEADING or self.parse_confidence(row) is None

    def parse_confidence(self, row: Row) -> float | None:
        """Return the probability in the confidence column of `row`, or None."""
        return None if self._confidence_index is None else parse_confidence(row.cells[self._confidence_index])
