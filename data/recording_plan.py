"""The recording plan: what contributors agree to, and what each of them is asked to record."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from earmark.core.errors import EarmarkError
from earmark.core.text import normalize_label
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.sql import Database

DEFAULT_CONSENT = (
    "I agree that my recordings, with the name that I give, are stored and used to train and test a sound "
    "recognizer. The people who work on this collection can listen to them. I can withdraw on this page at any "
    "time, which erases them."
)
DEFAULT_TAKE_COUNT = 3
MAX_TAKE_COUNT = 50
MAX_PROMPT_COUNT = 200
MAX_CONSENT_LENGTH = 10_000
_MAX_PROMPT_LENGTH = 300
_INSTRUCTION_SEPARATOR = "|"


class Prompt(NamedTuple):
    """The label of the clips, and what the contributor reads; an empty `instruction` shows the label."""

    label: str
    instruction: str = ""

    def format_line(self) -> str:
        """Return the inverse of `parse_prompts` for one line."""
        return f"{self.label} {_INSTRUCTION_SEPARATOR} {self.instruction}" if self.instruction else self.label


@dataclass(frozen=True, kw_only=True)
class RecordingPlan:
    """Each contributor agrees to `consent`, and records each of `prompts` `take_count` times."""

    consent: str = DEFAULT_CONSENT
    prompts: tuple[Prompt, ...] = ()
    take_count: int = DEFAULT_TAKE_COUNT

    @property
    def clip_count(self) -> int:
        """The number of clips that are asked of one contributor."""
        return len(self.prompts) * self.take_count


def parse_prompts(lines: Iterable[str]) -> tuple[Prompt, ...]:
    """Parse lines of the form `label` or `label | instruction`. Blank lines are skipped."""
    prompts = []
    for line in filter(str.strip, lines):
        label, _, instruction = line.partition(_INSTRUCTION_SEPARATOR)
        prompts.append(Prompt(normalize_label(label) or "", normalize_label(instruction) or ""))
    return tuple(prompts)


def _validate_plan(plan: RecordingPlan) -> None:
    if not plan.consent.strip() or len(plan.consent) > MAX_CONSENT_LENGTH:
        raise EarmarkError(
            f"The consent text must have 1 to {MAX_CONSENT_LENGTH:,} characters; got {len(plan.consent.strip()):,}."
        )
    if not 1 <= plan.take_count <= MAX_TAKE_COUNT:
        raise EarmarkError(f"The takes of each prompt must be 1 to {MAX_TAKE_COUNT}; got {plan.take_count}.")
    if len(plan.prompts) > MAX_PROMPT_COUNT:
        raise EarmarkError(f"A plan can have up to {MAX_PROMPT_COUNT} prompts; got {len(plan.prompts):,}.")
    labels = [prompt.label for prompt in plan.prompts]
    for prompt in plan.prompts:
        line = prompt.format_line()
        if not prompt.label or len(line) > _MAX_PROMPT_LENGTH:
            raise EarmarkError(
                f"A prompt must begin with a label, and have up to {_MAX_PROMPT_LENGTH} characters; "
                f"got “{line[:40]}”."
            )
        if labels.count(prompt.label) > 1:
            raise EarmarkError(f"Each prompt must have its own label; got “{prompt.label}” twice.")


def save_recording_plan(corpus: CorpusStore, plan: RecordingPlan) -> None:
    """Replace the plan. Earlier contributors keep their clips, and the consent text that they agreed to."""
    _validate_plan(plan)
    with corpus.open_transaction() as db:
        db.execute("DELETE FROM recording_plan")
        row = [plan.consent.strip(), json.dumps(plan.prompts), plan.take_count]
        db.execute("INSERT INTO recording_plan VALUES (?, ?, ?)", row)


def read_recording_plan(db: Database) -> RecordingPlan:
    """Return the stored plan, or one without prompts."""
    row = db.execute("SELECT consent, prompts_json, take_count FROM recording_plan").fetchone()
    if row is None:
        return RecordingPlan()
    consent, prompts_json, take_count = row
    prompts = tuple(Prompt(*fields) for fields in json.loads(prompts_json))
    return RecordingPlan(consent=consent, prompts=prompts, take_count=take_count)


@cache_per_revision
def load_recording_plan(corpus: CorpusStore) -> RecordingPlan:
    """Return the stored plan, or one without prompts."""
    with corpus.open_database() as db:
        return read_recording_plan(db)
