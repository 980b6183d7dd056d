"""Commands that invite people, and plan and follow their recordings."""

from dataclasses import replace
from typing import Annotated, Literal

from typer import Argument, Option

from earmark.cli.options import CorpusOption, JsonOption, open_corpus
from earmark.cli.output import print_json, print_records, print_result, print_table, print_warning
from earmark.cli.qr_code import print_qr_code
lazy from earmark.core.text import format_count, format_quoted_list
lazy from earmark.data.contributors import load_roster
lazy from earmark.data.invitations import list_invitations, revoke_invitation
lazy from earmark.data.permissions import Role
lazy from earmark.data.recording_plan import (
    RecordingPlan,
    load_recording_plan,
    parse_prompts,
    save_recording_plan,
)
lazy from earmark.reporting.people import serialize_contributors, serialize_invitation
lazy from earmark.services.inviting import invite_person

_MAX_LISTED_PROMPTS = 12


def _describe_plan(plan: RecordingPlan) -> str:
    if not plan.prompts:
        return (
            "Contributors have nothing to record yet. Add prompts with `earmark contributors --prompt LABEL`."
        )
    labels = format_quoted_list([prompt.label for prompt in plan.prompts], _MAX_LISTED_PROMPTS)
    return f"Each contributor is asked for {format_count(plan.take_count, 'take')} of {labels}."


def run_invite(
    name: Annotated[str, Argument(metavar="NAME", help="The person; for contributors, the class or study.")],
    role_name: Annotated[
        Literal["viewer", "contributor", "annotator", "owner"], Option("--role", help="What the link allows.")
    ] = "viewer",
    lifetime_days: Annotated[
        float | None, Option("--expires", help="Days until the link stops working.", metavar="DAYS")
    ] = None,
    server_url: Annotated[
        str | None, Option("--url", help="The server's address, to print the whole link and its QR code.")
    ] = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a link that signs someone in. It is shown only once."""
    corpus = open_corpus(corpus_directory)
    invitation, path = invite_person(corpus, name, Role(role_name), lifetime_days)
    if invitation.role == Role.CONTRIBUTOR:
        print_warning(_describe_plan(load_recording_plan(corpus)))
    if as_json:
        print_json({"name": invitation.name, "role": invitation.role.value, "path": path})
    elif server_url:
        print_result(f"The link for {invitation.name}, as {invitation.role}:", server_url.rstrip("/") + path)
        print_qr_code(server_url.rstrip("/") + path)
    else:
        print_result(f"For {invitation.name}, as {invitation.role}, add this to the server's address:", path)


def run_invitations(
    revoked_id: Annotated[
        int | None, Option("--revoke", help="Disable this link, and sign its users out.", metavar="ID")
    ] = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the invitations, or revoke one."""
    corpus = open_corpus(corpus_directory)
    if revoked_id is not None:
        revoke_invitation(corpus, revoked_id)
    print_records(list(map(serialize_invitation, list_invitations(corpus))), as_json)


def run_contributors(
    prompt_lines: Annotated[
        list[str] | None,
        Option("--prompt", help="Replace the prompts; repeat it for each.", metavar="LABEL[|INSTRUCTION]"),
    ] = None,
    take_count: Annotated[
        int | None, Option("--takes", help="Recordings of each prompt, per person.")
    ] = None,
    consent: Annotated[str | None, Option("--consent", help="The text that contributors agree to.")] = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show who has recorded what against the plan, or change the plan."""
    corpus = open_corpus(corpus_directory)
    plan = load_recording_plan(corpus)
    new_plan = replace(
        plan,
        prompts=parse_prompts(prompt_lines) if prompt_lines else plan.prompts,
        take_count=plan.take_count if take_count is None else take_count,
        consent=plan.consent if consent is None else consent,
    )
    if new_plan != plan:
        save_recording_plan(corpus, new_plan)
    roster = load_roster(corpus)
    records = serialize_contributors(roster)
    if as_json:
        prompts = [prompt._asdict() for prompt in roster.plan.prompts]
        plan_record = {"prompts": prompts, "takes": roster.plan.take_count, "consent": roster.plan.consent}
        print_json({"plan": plan_record, "contributors": records})
    else:
        print_result(_describe_plan(roster.plan))
        print_table(
            [{key: row[key] for key in ("name", "recorded", "planned", "consent_time")} for row in records]
        )
