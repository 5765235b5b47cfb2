"""The script that Streamlit runs for each page view."""

from functools import partial
from pathlib import Path

import streamlit as st

from dashboards.builtin.markdown_escaping import escape_markdown_except_code
from dashboards.builtin.page import draw_dashboard
from dashboards.loader import load_dashboards
from stroomlijn.core.config import load_settings

_ASSET_DIRECTORY = Path(__file__).parent


def main() -> None:
    settings = load_settings()
    library = load_dashboards(settings.home)
    st.set_page_config(page_icon=_ASSET_DIRECTORY / "icon.svg", layout="wide")
    st.logo(str(_ASSET_DIRECTORY / "logo.svg"), size="large")
    st.html(_ASSET_DIRECTORY / "style.css")
    pages = [
        st.Page(partial(draw_dashboard, settings, dashboard), title=dashboard.title, url_path=dashboard.name)
        for dashboard in library.dashboards
    ]
    selected_page = st.navigation(pages, position="top")
    for error in library.errors:
        st.warning(escape_markdown_except_code(error))
    selected_page.run()


if __name__ == "__main__":
    main()
