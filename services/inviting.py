"""Invitation links."""

from dataclasses import replace
from typing import NamedTuple

from earmark.data.corpus import CorpusStore
from earmark.data.invitations import Invitation, create_invitation
from earmark.data.permissions import Role
from earmark.data.recording_plan import MAX_PROMPT_COUNT, Prompt, load_recording_plan, save_recording_plan

JOIN_PATH_PREFIX = "/join/"


class InvitationLink(NamedTuple):
    """A new invitation, and the URL path that signs its holder in."""

    invitation: Invitation
    path: str


def invite_person(
    corpus: CorpusStore, name: str, role: Role, lifetime_days: float | None = None
) -> InvitationLink:
    """Create a link. For a contributor, a plan without prompts gets one for each label of the corpus."""
    invitation, token = create_invitation(corpus, name, role, lifetime_days)
    plan = load_recording_plan(corpus)
    if role == Role.CONTRIBUTOR and not plan.prompts and 0 < len(corpus.list_labels()) <= MAX_PROMPT_COUNT:
        save_recording_plan(corpus, replace(plan, prompts=tuple(map(Prompt, corpus.list_labels()))))
    return InvitationLink(invitation, JOIN_PATH_PREFIX + token)
