"""Method-specific results: the cascade's zones and generated images."""

import streamlit as st

from earmark.core.training.run import Run
from earmark.pages.widgets.display import render_chart
from earmark.pages.widgets.messages import escape_markdown
from earmark.reporting.figures.method_artifacts import (
    build_gallery_strips,
    format_gallery_caption,
    format_zones_caption,
    plot_cascade_zones,
)


def render_method_artifacts(run: Run) -> None:
    """Render the artifacts of `run`. Most methods have none."""
    artifacts = run.artifacts
    if "own" in artifacts:
        st.subheader(escape_markdown(f"The three zones of {run.title}"))
        st.caption(format_zones_caption(artifacts))
        render_chart(plot_cascade_zones(artifacts), f"zones {run.id}")
    if "generated" in artifacts:
        st.subheader(escape_markdown(f"Images generated for {run.title}"))
        st.markdown(format_gallery_caption(artifacts))
        for class_index, label in enumerate(run.labels[: len(artifacts["generated"])]):
            st.markdown(f"**{escape_markdown(label)}**")
            for caption, image in build_gallery_strips(artifacts, class_index).items():
                st.image(image, caption, alt=caption)
