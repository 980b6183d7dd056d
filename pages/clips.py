"""The Clips page: import, browse and export clips."""

import streamlit as st

from earmark.pages.session import get_config, get_corpus
from earmark.pages.widgets.audio_player import render_clip_details
from earmark.pages.widgets.clip_table import render_clip_table
from earmark.pages.widgets.downloads import render_download_button
from earmark.pages.widgets.import_panel import render_import_panel
from earmark.pages.widgets.messages import display_errors, render_page_link
from earmark.services.exporting import export_zip


def render_clips_page() -> None:
    """Render the import panel, the clip table and the details of the selected clip."""
    corpus = get_corpus()
    is_read_only = get_config().is_read_only
    if not is_read_only:
        render_import_panel()
    if not corpus.list_clips():
        render_page_link("Record", "Or record from the microphone")
        if is_read_only:
            st.info("This corpus has no clips yet.")
        return
    st.caption("Tick a row to hear and see it.")
    filtered_clips, selected_clips = render_clip_table("clips", allow_multiple=False)
    if filtered_clips:
        with st.container(border=True, key="card-clip"), display_errors():
            render_clip_details((selected_clips or filtered_clips)[0], autoplay=bool(selected_clips))
    if not is_read_only:
        render_download_button(
            "Export all clips",
            "export",
            "clips.zip",
            lambda file, job: export_zip(corpus, file, job),
            icon=":material/download:",
            help="A zip of a Hugging Face audio folder, with labels, groups and split.",
        )
