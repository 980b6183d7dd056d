"""The People page: invitations, the recording plan, and who has recorded what."""

from typing import Any
from urllib.parse import urlencode, urlsplit

import streamlit as st
lazy import segno

from earmark.core.text import format_count
from earmark.data.contributors import load_roster
from earmark.data.invitations import MAX_NAME_LENGTH, Invitation, list_invitations, revoke_invitation
from earmark.data.permissions import Role
from earmark.data.recording_plan import (
    MAX_TAKE_COUNT,
    RecordingPlan,
    load_recording_plan,
    parse_prompts,
    save_recording_plan,
)
from earmark.pages.session import CORPUS_QUERY_PARAMETER, get_config, get_corpus, get_corpus_name, get_session
from earmark.pages.widgets.display import render_card, render_pagination, render_tabs
from earmark.pages.widgets.messages import (
    display_errors,
    escape_markdown,
    queue_errors,
    queue_notice,
    rerun_with_notice,
)
from earmark.reporting.people import format_timestamp, serialize_contributors
from earmark.server.addresses import is_loopback_host
from earmark.server.contribution_routes import CONTRIBUTION_PATH
from earmark.services.inviting import invite_person

_DESCRIPTION_BY_ROLE = frozendict(
    {
        Role.CONTRIBUTOR: "Records on a phone, and sees nothing else. One link serves a whole class.",
        Role.ANNOTATOR: "Labels and annotates, under their own name.",
        Role.VIEWER: "Hears clips and sees results, and changes nothing.",
        Role.OWNER: "Does everything in this corpus, erasing included.",
    }
)
_LIFETIME_DAYS_BY_TITLE = frozendict({"Never": None, "In a day": 1, "In a week": 7, "In 30 days": 30})
_PROGRESS_INTERVAL_S = 3


def render_people_page() -> None:
    """Render the tabs for invitations, the plan and the contributors' progress."""
    render_tabs(
        "people tabs",
        {
            "Invite": _render_invitation_tab,
            "What to record": _render_plan_tab,
            "Progress": _render_progress_tab,
        },
    )


def _format_minute(time_s: float) -> str:
    return format_timestamp(time_s)[:16].replace("T", " ")


def _render_address_selector() -> str:
    """Return the URL at which others reach the server. This browser's own is preferred, as behind a proxy."""
    browser_url = urlsplit(st.context.url or "http://localhost")
    origin = f"{browser_url.scheme}://{browser_url.netloc}"
    network_urls = list(get_config().network_urls)
    urls = network_urls if is_loopback_host(browser_url.hostname or "") else [origin, *network_urls]
    urls = list(dict.fromkeys(urls))
    if not urls:
        st.info(
            "Only this computer can open these links now. For phones and other computers, start Earmark with "
            "`earmark app --host 0.0.0.0`. Links keep working after a restart."
        )
        return origin
    return st.selectbox("This computer's address", urls, width=400) if len(urls) > 1 else urls[0]


def _render_link(url: str, description: str) -> None:
    st.caption(escape_markdown(description))
    st.image(
        segno.make(url, micro=False).png_data_uri(scale=12, border=3), width=320, alt="QR code of the link"
    )
    st.code(url, None, wrap_lines=True)
    if fingerprint := get_config().certificate_fingerprint:
        st.caption(
            "Each browser warns once that the connection is not private: choose Advanced or Show Details, and go on.",
            help=f"Earmark made its own certificate. Its SHA-256 fingerprint is `{fingerprint}`.",
        )


def _render_invitation_form() -> None:
    with st.form("invitation", border=False):
        name = st.text_input("Name of the person or class", max_chars=MAX_NAME_LENGTH)
        role = st.radio(
            "Role",
            list(_DESCRIPTION_BY_ROLE),
            format_func=str.capitalize,
            captions=list(_DESCRIPTION_BY_ROLE.values()),
        )
        lifetime_title = st.selectbox("Expires", list(_LIFETIME_DAYS_BY_TITLE), width=200)
        if st.form_submit_button("Make a link", type="primary"):
            lifetime_days = _LIFETIME_DAYS_BY_TITLE[lifetime_title]
            with queue_errors():
                get_session().invitation_link = invite_person(get_corpus(), name, role, lifetime_days)
            st.rerun()  # Shows an error, or the page that the first annotator adds to the navigation.


def _render_invitation_row(invitation: Invitation) -> None:
    status = invitation.get_status()
    detail = f"{invitation.role}, made {_format_minute(invitation.created_s)}"
    if status != "active":
        detail += f", {status}"
    elif invitation.expiry_s:
        detail += f", expires {_format_minute(invitation.expiry_s)}"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{escape_markdown(invitation.name)}** · {detail}", width="stretch")
        if status == "active" and st.button("Revoke", key=f"revoke {invitation.id}"):
            revoke_invitation(get_corpus(), invitation.id)
            rerun_with_notice(f"The link of {invitation.name} no longer works.")


def _render_invitation_tab() -> None:
    corpus = get_corpus()
    server_url = _render_address_selector()
    form_column, link_column = st.columns(2)
    with form_column, render_card("New invitation"), display_errors():
        _render_invitation_form()
    invitations = list_invitations(corpus)
    link = get_session().invitation_link
    if link and link.invitation in invitations:
        with link_column, render_card(f"Link for {link.invitation.name}", "link"):
            description = (
                f"Whoever has it signs in as {link.invitation.role}. Copy it now: Earmark does not keep it."
            )
            _render_link(server_url + link.path, description)
            if link.invitation.role == Role.ANNOTATOR:
                st.caption("On the Agreement page, choose what share of the clips is labelled twice.")
            if link.invitation.role == Role.CONTRIBUTOR and not load_recording_plan(corpus).prompts:
                st.warning("There is nothing to record yet. Add prompts under “What to record”.")
    elif get_config().network_urls:
        with link_column, render_card("This server"):
            _render_link(server_url, "This address asks for the password. Make a link to let others in.")
    if invitations:
        with render_card("Invitations"):
            for invitation in render_pagination(invitations[::-1], "invitations"):
                _render_invitation_row(invitation)


def _render_plan_tab() -> None:
    corpus = get_corpus()
    plan = load_recording_plan(corpus)
    with st.form("recording plan", width=720):
        prompt_text = st.text_area(
            "Prompts, one on each line",
            "\n".join(prompt.format_line() for prompt in plan.prompts),
            height=180,
            placeholder="yes\nno\nclap | Clap your hands once",
            help="Each prompt is the label of its clips. To show other words, add them after a “|”.",
        )
        take_count = st.number_input(
            "Takes of each, per person", 1, MAX_TAKE_COUNT, plan.take_count, width=200
        )
        consent = st.text_area(
            "Consent text",
            plan.consent,
            height=150,
            help="It is stored for each contributor, with the time they agreed.",
        )
        is_submitted = st.form_submit_button("Save the plan", type="primary")
    if is_submitted:
        with queue_errors():
            prompts = parse_prompts(prompt_text.splitlines())
            plan = RecordingPlan(consent=consent, prompts=prompts, take_count=take_count)
            save_recording_plan(corpus, plan)
            queue_notice(f"Each contributor is asked for {format_count(plan.clip_count, 'recording')}.")
        st.rerun()
    query = urlencode({CORPUS_QUERY_PARAMETER: get_corpus_name()})
    st.link_button("See it as a contributor", f"{CONTRIBUTION_PATH}?{query}", icon=":material/smartphone:")


def _render_progress_table(records: list[dict[str, Any]], plan: RecordingPlan) -> None:
    # Columns are keyed by index, since a label can equal any heading.
    labels = [prompt.label for prompt in plan.prompts]
    rows = [
        {
            "Name": record["name"],
            "Recorded": record["recorded"],
            **{str(index): record["takes"][label] for index, label in enumerate(labels)},
            "Agreed": record["consent_time"][:16].replace("T", " "),
            "Consent text": record["consent"],
        }
        for record in records
    ]
    progress_column = st.column_config.ProgressColumn(
        format=f"%d of {plan.clip_count}", min_value=0, max_value=max(plan.clip_count, 1)
    )
    headings = {str(index): label for index, label in enumerate(labels)}
    st.dataframe(
        rows, hide_index=True, height="content", column_config={"Recorded": progress_column, **headings}
    )


@st.fragment(run_every=_PROGRESS_INTERVAL_S)
def _render_progress_tab() -> None:
    with display_errors():
        roster = load_roster(get_corpus())
        records = serialize_contributors(roster)
        if not records:
            st.info(
                "Nobody has joined yet. Add prompts under “What to record”, then make a contributor's link."
            )
            return
        finished_count = sum(record["recorded"] == record["planned"] for record in records)
        recorded_count = sum(record["recorded"] for record in records)
        st.markdown(
            f"**{finished_count:,} of {format_count(len(records), 'contributor')} finished**, with {recorded_count:,} "
            f"of {format_count(len(records) * roster.plan.clip_count, 'planned recording')}."
        )
        _render_progress_table(records, roster.plan)
        st.caption(
            "A clip that you delete is asked for again. To remove a person, erase them on the Corpus page."
        )
