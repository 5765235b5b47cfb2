"""Draw one dashboard."""

from contextlib import closing
from datetime import date

import streamlit as st

from dashboards.builtin import authentication
from dashboards.builtin.cards import draw_card
from dashboards.builtin.markdown_escaping import escape_markdown, escape_markdown_except_code
from dashboards.models import GRID_COLUMN_COUNT, Dashboard, Filter, FilterValue, Section
from dashboards.queries import QueryRunner
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError

_FILTER_WIDTH = 210


def draw_dashboard(settings: Settings, dashboard: Dashboard) -> None:
    st.title(escape_markdown(dashboard.title), anchor=False)
    st.caption(escape_markdown_except_code(dashboard.description))
    # Only the fragment runs again, so the page keeps its scroll position and form input.
    st.fragment(_draw_sections, run_every=dashboard.refresh_seconds)(settings, dashboard)
    st.caption(escape_markdown_except_code(dashboard.credit))


def _draw_sections(settings: Settings, dashboard: Dashboard) -> None:
    try:
        with closing(authentication.open_viewer_connection(settings, "shared")) as connection:
            shared_runner = QueryRunner(connection)
            filter_values: dict[str, FilterValue] = {}
            for index, section in enumerate(dashboard.sections):
                st.subheader(escape_markdown(section.title), anchor=False)
                if section.description:
                    st.caption(escape_markdown_except_code(section.description))
                if not authentication.can_read(settings, section.access):
                    authentication.draw_login_form(settings, f"login-{index}")
                    continue
                # A filter is drawn above the first section that uses it.
                if new_filters := [
                    dashboard_filter
                    for dashboard_filter in dashboard.get_used_filters([section])
                    if dashboard_filter.name not in filter_values
                ]:
                    with st.container(horizontal=True):
                        filter_values |= {
                            dashboard_filter.name: _draw_filter(shared_runner, dashboard_filter)
                            for dashboard_filter in new_filters
                        }
                if section.access == "shared":
                    _draw_cards(shared_runner, section, filter_values)
                else:
                    authentication.draw_sign_out_button(f"sign-out-{index}")
                    with closing(
                        authentication.open_viewer_connection(settings, section.access)
                    ) as viewer_connection:
                        _draw_cards(QueryRunner(viewer_connection), section, filter_values)
    except StroomlijnError as error:
        st.error(escape_markdown_except_code(str(error)))


def _draw_cards(query_runner: QueryRunner, section: Section, filter_values: dict[str, FilterValue]) -> None:
    for row in section.split_into_rows():
        widths = [card.width for card in row]
        padding = [GRID_COLUMN_COUNT - sum(widths)] if sum(widths) < GRID_COLUMN_COUNT else []
        for card, column in zip(row, st.columns(widths + padding), strict=False):
            with column, st.container(border=True, height="stretch", key=f"card-{card.name}"):
                draw_card(query_runner, section, card, filter_values)


def _draw_filter(query_runner: QueryRunner, dashboard_filter: Filter) -> FilterValue:
    title, default, key = (
        escape_markdown(dashboard_filter.title),
        dashboard_filter.default,
        f"filter-{dashboard_filter.name}",
    )
    if dashboard_filter.choices:
        choices = [row[0] for row in query_runner.run_query(dashboard_filter.choices).rows]
        return st.selectbox(title, list(dict.fromkeys([default, *choices])), key=key, width=_FILTER_WIDTH)
    if isinstance(default, str):
        return st.text_input(title, default, key=key, width=_FILTER_WIDTH).strip() or default
    if isinstance(default, date):
        return st.date_input(title, default, date.min, date.max, key=key, width=_FILTER_WIDTH) or default
    return st.number_input(title, value=default, key=key, width=_FILTER_WIDTH)
