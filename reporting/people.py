"""Rows about invitations and contributors, for the app and the commands."""

from datetime import UTC, datetime
from typing import Any

from earmark.data.contributors import Roster
from earmark.data.invitations import Invitation


def format_timestamp(time_s: float) -> str:
    """Return a Unix time in ISO 8601, in the local time zone."""
    return datetime.fromtimestamp(time_s, UTC).astimezone().isoformat(timespec="seconds")


def serialize_invitation(invitation: Invitation) -> dict[str, Any]:
    """Return the documented JSON keys of `invitation`."""
    return {
        "id": invitation.id,
        "name": invitation.name,
        "role": invitation.role.value,
        "status": invitation.get_status(),
        "created": format_timestamp(invitation.created_s),
        "expires": None if invitation.expiry_s is None else format_timestamp(invitation.expiry_s),
    }


def serialize_contributors(roster: Roster) -> list[dict[str, Any]]:
    """Return the documented JSON keys of each contributor: progress against the plan, and consent."""
    labels = [prompt.label for prompt in roster.plan.prompts]
    return [
        {
            "name": contributor.group,
            "recorded": contributor.count_planned_clips(roster.plan),
            "planned": roster.plan.clip_count,
            "takes": dict.fromkeys(labels, 0) | contributor.count_takes(),
            "consent_time": format_timestamp(contributor.consent_s),
            "consent": contributor.consent,
        }
        for contributor in roster.contributors.values()
    ]
