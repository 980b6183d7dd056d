"""Contributors: their group, their consent and their clips."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple, Self

from earmark.core.clip import compute_group_key
from earmark.core.errors import EarmarkError
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.invitations import generate_token, hash_token, normalize_person_name
from earmark.data.pending_recordings import list_pending_recordings
from earmark.data.permissions import OWNER, Action, declare_action
from earmark.data.recording_plan import RecordingPlan, read_recording_plan
from earmark.data.redaction import ERASED_NAME, GroupMatcher
from earmark.data.sql import Database, allocate_ids, fetch_column, insert_rows

MAX_CONTRIBUTOR_COUNT = 1000
_NAMES_SQL = """
    SELECT "group" FROM clips UNION SELECT "group" FROM event_free_recordings UNION SELECT "group" FROM contributors
    UNION SELECT before->>'group' FROM label_history UNION SELECT after->>'group' FROM label_history
    UNION SELECT annotator FROM annotations UNION SELECT annotator FROM annotated_intervals
    UNION SELECT name FROM invitations WHERE role != 'contributor' UNION SELECT name FROM labels
    UNION SELECT annotator FROM opinions UNION SELECT annotator FROM annotator_intervals
    UNION SELECT part FROM assignments
"""
# An erasure also removes rows in which the name is a word of one of these.
_SEARCHED_TEXTS_SQL = """
    SELECT coalesce(path, name) FROM scanned_files UNION SELECT label FROM annotations WHERE label IS NOT NULL
"""


class Contribution(NamedTuple):
    """An uploaded clip.

    Attributes:
        upload_id: Chosen by the client, so that a repeated upload is recognized.
        clip_id: None unless the contribution was read from the database.
    """

    upload_id: str
    prompt_label: str
    clip_id: int | None = None
    is_deleted: bool = False


@dataclass(frozen=True, kw_only=True)
class Contributor:
    """A person who agreed to `consent` at the Unix time `consent_s`.

    Attributes:
        group: The group of their clips: their name, with a number if another person has it.
        contributions: Oldest first, with those whose clip the owner has deleted.
    """

    id: int
    group: str
    consent: str
    consent_s: float
    contributions: tuple[Contribution, ...] = ()

    def count_takes(self) -> Counter[str]:
        """Return the number of clips by prompt label. A deleted clip does not count, so it is asked for again."""
        return Counter(item.prompt_label for item in self.contributions if not item.is_deleted)

    def count_planned_clips(self, plan: RecordingPlan) -> int:
        """Return how many of the clips that `plan` asks for are recorded."""
        take_counts = self.count_takes()
        return sum(min(take_counts[prompt.label], plan.take_count) for prompt in plan.prompts)

    def with_contribution(self, plan: RecordingPlan, contribution: Contribution) -> Self:
        """Return a copy with `contribution`, or raise `EarmarkError` if `plan` does not ask for it."""
        label = contribution.prompt_label
        if (
            all(prompt.label != label for prompt in plan.prompts)
            or self.count_takes()[label] >= plan.take_count
        ):
            raise EarmarkError(f"No more recordings of “{label[:60]}” are asked for.")
        return replace(self, contributions=(*self.contributions, contribution))


class Roster(NamedTuple):
    """The plan, and the contributors by the hash of their token, in the order of joining."""

    plan: RecordingPlan
    contributors: Mapping[str, Contributor]

    def find_contributor(self, token: str) -> Contributor | None:
        """Return the contributor whose browser holds `token`."""
        return self.contributors.get(hash_token(token))

    def require_contributor(self, token: str) -> Contributor:
        """Return the contributor whose browser holds `token`, or raise `EarmarkError`."""
        contributor = self.find_contributor(token)
        if contributor is None:
            raise EarmarkError("This browser has not agreed to contribute, or has withdrawn.")
        return contributor


def read_roster(db: Database, tokens: Sequence[str] | None = None) -> Roster:
    """Return the plan with all contributors, or with only those of `tokens`."""
    condition = "true" if tokens is None else "list_contains(string_split(?, ' '), token_sha256)"
    parameters = [] if tokens is None else [" ".join(map(hash_token, tokens))]
    contributions_by_id = defaultdict(list)
    for contributor_id, *fields in db.execute(
        "SELECT contributor, upload, prompt, clip, deleted FROM contributions JOIN clips ON clip = clips.id "
        f"JOIN contributors ON contributor = contributors.id WHERE {condition} ORDER BY clip",
        parameters,
    ).fetchall():
        contributions_by_id[contributor_id].append(Contribution(*fields))
    sql = f'SELECT token_sha256, id, "group", consent, consent_s FROM contributors WHERE {condition} ORDER BY id'
    contributors = {
        token_hash: Contributor(
            id=row_id,
            group=group,
            consent=consent,
            consent_s=consent_s,
            contributions=tuple(contributions_by_id[row_id]),
        )
        for token_hash, row_id, group, consent, consent_s in db.execute(sql, parameters).fetchall()
    }
    return Roster(read_recording_plan(db), contributors)


@cache_per_revision
def load_roster(corpus: CorpusStore) -> Roster:
    """Return the plan with all contributors."""
    with corpus.open_database() as db:
        return read_roster(db)


def _select_group(corpus: CorpusStore, db: Database, name: str) -> str:
    """Return `name`, numbered if need be, so that erasing the group matches nothing that is stored yet."""
    pending_recordings = list_pending_recordings(corpus)
    names = [*fetch_column(db, _NAMES_SQL), *(recording.group for recording in pending_recordings)]
    used_keys = {compute_group_key(used_name) for used_name in (*names, OWNER.name, ERASED_NAME) if used_name}
    searched_texts = fetch_column(db, _SEARCHED_TEXTS_SQL)
    searched_texts += [recording.name for recording in pending_recordings]
    candidates = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(
        group
        for group in candidates
        if compute_group_key(group) not in used_keys
        and not any(map(GroupMatcher(group).occurs_in, searched_texts))
    )


@declare_action(Action.CONTRIBUTE)
def create_contributor(corpus: CorpusStore, name: str, consent: str) -> str:
    """Store a contributor who has agreed to `consent` now, and return the token that identifies them.

    Raises:
        EarmarkError: If `consent` is not the plan's text, as after an edit by the owner.
    """
    name = normalize_person_name(name)
    token = generate_token()
    with corpus.open_transaction() as db:
        if consent != read_recording_plan(db).consent:
            raise EarmarkError("The consent text has changed. Read it again before you agree.")
        if fetch_column(db, "SELECT count(*) FROM contributors")[0] >= MAX_CONTRIBUTOR_COUNT:
            raise EarmarkError(
                f"This corpus has reached its limit of {MAX_CONTRIBUTOR_COUNT:,} contributors."
            )
        row = [allocate_ids(db, "contributor")[0], _select_group(corpus, db, name), hash_token(token)]
        db.execute("INSERT INTO contributors VALUES (?, ?, ?, ?, ?)", [*row, consent, time.time()])
    return token


def insert_contributions(db: Database, contributions: Sequence[tuple[int, Contribution]]) -> None:
    """Store pairs of contributor ID and contribution."""
    rows = [
        {"contributor": row_id, "upload": item.upload_id, "prompt": item.prompt_label, "clip": item.clip_id}
        for row_id, item in contributions
    ]
    insert_rows(db, "contributions", rows)


def read_contributed_hashes(db: Database, matcher: GroupMatcher) -> set[str]:
    """Return the recordings that a contributor uploaded, whatever group their clips have been given since."""
    rows = db.execute(
        'SELECT contributors."group", recording FROM contributions JOIN clips ON clip = clips.id '
        "JOIN contributors ON contributor = contributors.id"
    ).fetchall()
    return {recording_sha256 for group, recording_sha256 in rows if matcher.matches(group)}


def erase_contributors(db: Database, matcher: GroupMatcher) -> None:
    """Delete the contributor of an erased group. Their contributions are deleted with their clips."""
    for group in filter(matcher.matches, fetch_column(db, 'SELECT "group" FROM contributors')):
        db.execute('DELETE FROM contributors WHERE "group" = ?', [group])
