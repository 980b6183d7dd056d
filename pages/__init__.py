"""The Streamlit pages. Each module has one `render_*_page` function."""
