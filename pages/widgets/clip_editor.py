"""Controls that edit clips, and the undo button."""

from collections.abc import Callable, Sequence

import streamlit as st

from earmark.core.clip import Clip
from earmark.core.text import format_count, normalize_label
from earmark.data.edits import (
    Edit,
    confirm_labels,
    delete_clips,
    get_last_edit,
    set_group,
    set_labels,
    undo_edit,
)
from earmark.pages.session import get_corpus, get_widget_value, reset_widget
from earmark.pages.widgets.display import render_name_input
from earmark.pages.widgets.messages import escape_markdown, queue_errors, queue_notice
from earmark.pages.widgets.window import get_window_id

KEYBOARD_LABELER_WIDGET = "keyboard labeler"


def _undo_edit(edit: Edit) -> None:
    if clip_count := undo_edit(get_corpus(), edit.id):
        queue_notice(f"Undone on {format_count(clip_count, 'clip')}.")
    else:
        queue_notice("Nothing was undone: the clips have been changed again since.", "warning")
    reset_widget(KEYBOARD_LABELER_WIDGET)


def find_last_edits() -> tuple[Edit | None, Edit | None]:
    """Return the user's latest edit by this window, the CLI or the API, and their latest in any window."""
    return get_last_edit(get_corpus(), get_window_id()), get_last_edit(get_corpus())


def render_undo_button(last_edits: tuple[Edit | None, Edit | None] | None = None) -> None:
    """Offer to undo `last_edits`, which default to the result of `find_last_edits`."""
    window_edit, latest_edit = last_edits or find_last_edits()
    title = escape_markdown(f"Undo: {window_edit.description}") if window_edit else "Nothing to undo"
    with st.container(horizontal=True, vertical_alignment="center"):
        # A callback receives the edit that its button displayed, not a later one.
        is_clicked = st.button(
            title,
            icon=":material/undo:",
            disabled=not window_edit,
            on_click=_undo_edit,
            args=(window_edit,),
            key="undo",
        )
        if latest_edit and latest_edit != window_edit:
            # Without this, the edits of a closed window could never be undone.
            with st.popover("Other windows", type="tertiary"):
                st.caption("The latest change was made in another window.")
                is_clicked |= st.button(
                    escape_markdown(f"Take back their change: {latest_edit.description}"),
                    on_click=_undo_edit,
                    args=(latest_edit,),
                    key="undo other window",
                )
    if is_clicked:
        st.rerun()  # From inside a fragment, the notice would not be displayed.


def _edit_displayed_clips(
    displayed_clips: Sequence[Clip], field_name: str, apply_edit: Callable[[list[int]], int]
) -> str:
    """Call `apply_edit` with the IDs of the clips whose `field_name` is still as displayed; return a summary."""
    corpus = get_corpus()
    with corpus.acquire_lock():
        clips_by_id = corpus.get_clips_by_id()
        clip_ids = [
            clip.id
            for clip in displayed_clips
            if clip.id in clips_by_id
            and getattr(clips_by_id[clip.id], field_name) == getattr(clip, field_name)
        ]
        changed_count = apply_edit(clip_ids)
    if conflict_count := len(displayed_clips) - len(clip_ids):
        queue_notice(
            f"Left {format_count(conflict_count, 'clip')} alone: changed in another window meanwhile.",
            "warning",
        )
    return f"Changed {format_count(changed_count, 'clip')}."


def render_clip_editor(clips: Sequence[Clip], selection_widget: str) -> None:
    """Render controls that edit or delete `clips`. An edit resets the widget `selection_widget`."""
    corpus = get_corpus()
    window_id = get_window_id()
    label_key = f"new label {selection_widget}"
    group_key = f"new group {selection_widget}"

    # Callbacks keep `clips` from the run that rendered the buttons, which is what the user saw.
    def submit_edit(field_name: str, apply_edit: Callable[[list[int]], int]) -> None:
        with queue_errors():
            queue_notice(_edit_displayed_clips(clips, field_name, apply_edit))
            reset_widget(selection_widget)

    def on_set_label(label: str | None) -> None:
        submit_edit("label", lambda clip_ids: set_labels(corpus, dict.fromkeys(clip_ids, label), window_id))

    def on_set_group(group: str | None) -> None:
        submit_edit("group", lambda clip_ids: set_group(corpus, clip_ids, group, window_id))

    def on_confirm_labels() -> None:
        submit_edit("label", lambda clip_ids: confirm_labels(corpus, clip_ids, window_id))

    def on_delete_clips() -> None:
        submit_edit("label", lambda clip_ids: delete_clips(corpus, clip_ids, window_id))

    # The buttons stay enabled, because typed text reaches the server only with the click.
    def submit_name(key: str, noun: str, set_name: Callable[[str], None]) -> None:
        if name := normalize_label(get_widget_value(key)):
            set_name(name)
        else:
            queue_notice(f"Choose or type a {noun} first.", "warning")

    st.markdown(f"**{format_count(len(clips), 'clip')} selected**")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        render_name_input("Label", corpus.list_labels(), label_key, width=260)
        st.button("Set label", type="primary", on_click=submit_name, args=(label_key, "label", on_set_label))
        st.button("Clear label", on_click=on_set_label, args=(None,))
        if not all(clip.confirmed for clip in clips):
            st.button("Confirm suggestions", on_click=on_confirm_labels)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        render_name_input(
            "Group",
            corpus.list_groups(),
            group_key,
            width=260,
            help="The speaker, patient or device. A group is never on both sides of a split.",
        )
        st.button("Set group", on_click=submit_name, args=(group_key, "group", on_set_group))
        st.button("Clear group", on_click=on_set_group, args=(None,))
        st.button("Delete clips", icon=":material/delete:", on_click=on_delete_clips)


def create_inline_editor(
    key_prefix: str, on_confirm: Callable[[Clip], None] | None = None
) -> Callable[[Clip], None]:
    """Return a function that renders a label input and a delete button for one clip.

    Args:
        on_confirm: If given, a further button calls it with a clip whose label is correct.
    """
    corpus = get_corpus()
    window_id = get_window_id()

    def render_controls(clip: Clip) -> None:
        key = f"{key_prefix} {clip.id} {clip.label}"

        def relabel_clip() -> None:
            label = get_widget_value(key)
            _edit_displayed_clips(
                [clip],
                "label",
                lambda clip_ids: set_labels(corpus, dict.fromkeys(clip_ids, label), window_id),
            )

        def delete_clip() -> None:
            _edit_displayed_clips([clip], "label", lambda clip_ids: delete_clips(corpus, clip_ids, window_id))

        with st.container(horizontal=True):
            render_name_input(
                "Label",
                corpus.list_labels(),
                key,
                clip.label,
                label_visibility="collapsed",
                on_change=relabel_clip,
                width=220,
            )
            if on_confirm:
                st.button("It's right", key=f"confirm {key}", on_click=on_confirm, args=(clip,))
            st.button("Delete", key=f"delete {key}", on_click=delete_clip)

    return render_controls
