"""The parts of a report, which the templates render and the archive exports. All text is plain and unescaped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

lazy import plotly.graph_objects as go

lazy from earmark.reporting.tables import TableRows
lazy from earmark.reporting.verdicts import Verdict


@dataclass(frozen=True)
class Text:
    """A paragraph. `style` is "", "warning" or "quote"."""

    kind: ClassVar[str] = "text"
    text: str
    style: str = ""


@dataclass(frozen=True)
class Chart:
    """A figure.

    Attributes:
        name: The stem of its SVG file.
        is_wide: Whether it takes a whole row.
        min_width_px: Below this width, it scrolls.
        cell_examples: The "description" and "audio_url" to play when the cell "row,column" is clicked.
    """

    kind: ClassVar[str] = "chart"
    name: str
    title: str
    figure: go.Figure
    caption: str = ""
    is_wide: bool = False
    min_width_px: int = 0
    cell_examples: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """A table. `name` is the stem of its CSV file, and is unique within its section."""

    kind: ClassVar[str] = "table"
    name: str
    title: str
    rows: TableRows


@dataclass(frozen=True, kw_only=True)
class Example:
    """One test sound. `source` and `wav_base64` are empty unless they were requested."""

    kind: ClassVar[str] = "example"
    description: str
    source: str
    wav_base64: str


type Block = Text | Chart | Table | Example


@dataclass(frozen=True)
class Details:
    """Blocks that a click on `title` reveals. `is_printed` means that they are printed even while hidden."""

    title: str
    blocks: Sequence[Block]
    is_printed: bool = True
    badges: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class RunPanel:
    """One of the runs that are side by side.

    Attributes:
        charts: The confusion matrix, the dispersion and the threshold curve.
        steps: For each position of the slider, and then for the initial threshold, the confusion matrix's
            "counts" (n_rows, n_columns) and a "summary" sentence.
    """

    run_id: int
    title: str
    score_text: str
    notes: str
    warnings: Sequence[str]
    charts: Sequence[Chart]
    steps: Sequence[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class SideBySide:
    """Runs under one threshold slider, whose `step_count` + 1 positions go from 0 to 1."""

    caption: str
    initial_threshold: float
    step_count: int
    has_rejection_column: bool
    panels: Sequence[RunPanel]
    settings: Table


@dataclass(frozen=True, kw_only=True)
class Section:
    """Everything about the runs that share one test set.

    Attributes:
        findings: Pairs of an observation and a next step.
        side_by_side: None if there was nothing to test on.
        omitted_run_count: The number of ranked runs without `run_details`.
    """

    title: str
    is_detection: bool
    verdict: Verdict
    findings: Sequence[tuple[str, str]]
    charts: Sequence[Chart]
    ranking: Table
    side_by_side: SideBySide | None
    details: Sequence[Details]
    run_details: Sequence[Details]
    omitted_run_count: int

    def iterate_tables(self) -> Iterator[Table]:
        """Yield every table that has rows."""
        blocks: list[Block] = [self.ranking, *([self.side_by_side.settings] if self.side_by_side else [])]
        blocks += [*details.blocks for details in (*self.details, *self.run_details)]
        return (block for block in blocks if isinstance(block, Table) and block.rows)
