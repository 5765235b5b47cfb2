"""Draw one card."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from html import escape

import streamlit as st

from dashboards.builtin.charts import build_chart_spec, build_map_spec
from dashboards.builtin.markdown_escaping import escape_markdown, escape_markdown_except_code, format_value
from dashboards.models import RANKED_REGION_COUNT, Card, FilterValue, Section
from dashboards.queries import CardError, QueryResult, QueryRunner

_CHART_HEIGHT, _MAP_HEIGHT = 330, 440
_BOUNDARIES_QUERY = "select region_code, geometry from live.region_boundaries where region_level = {{level}}"


def draw_card(
    query_runner: QueryRunner, section: Section, card: Card, filter_values: Mapping[str, FilterValue]
) -> None:
    try:
        result, title = query_runner.run_card_query(card, filter_values), query_runner.fetch_card_title(card)
        if card.type == "number":
            _draw_number(section, card, title, result)
        else:
            _draw_chart_or_table(query_runner, section, card, title, result)
    except CardError as error:
        st.error(escape_markdown(f"{card.title} cannot be drawn. {error}"))


def _explain_empty_result(section: Section, card: Card, result: QueryResult) -> str:
    if result.missing_relation_error:
        return (
            f"This waits for `stroomlijn batch`, which builds the marts: {result.missing_relation_error} yet."
        )
    return card.empty or section.empty or "The query returns no values."


def _draw_number(section: Section, card: Card, title: str, result: QueryResult) -> None:
    value_text = (
        escape_markdown(format_value(result.get_column(card.value)[0]))
        if result.rows
        else ":gray[:small[No figure]]"
    )
    unit = f" :small[{escape_markdown(card.unit)}]" if result.rows and card.unit else ""
    hint = card.description if result.rows else _explain_empty_result(section, card, result)
    st.metric(escape_markdown(title), value_text + unit, help=escape_markdown_except_code(hint) or None)


def _draw_chart_or_table(
    query_runner: QueryRunner, section: Section, card: Card, title: str, result: QueryResult
) -> None:
    boundaries = (
        dict(query_runner.run_query(_BOUNDARIES_QUERY, {"level": card.regions}).rows)
        if card.type == "map"
        else {}
    )
    if card.type == "map" and not boundaries and len(result.rows) > RANKED_REGION_COUNT:
        title += f", highest {RANKED_REGION_COUNT}"
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.markdown(
            f"**{escape_markdown(title)}**", help=escape_markdown_except_code(card.description) or None
        )
        if result.rows:
            # The byte order mark makes Excel read the file as UTF-8.
            data = result.to_csv().encode("utf-8-sig")
            file_name = f"{card.name}.csv"
            st.download_button(
                "CSV", data, file_name, "text/csv", key=file_name, on_click="ignore", type="tertiary"
            )
    if not result.rows:
        st.caption(escape_markdown_except_code(_explain_empty_result(section, card, result)))
    elif card.type == "table":
        st.html(_render_table(result))
    else:
        spec = (
            build_map_spec(card, result, boundaries) if card.type == "map" else build_chart_spec(card, result)
        )
        height = _MAP_HEIGHT if card.type == "map" else _CHART_HEIGHT
        st.vega_lite_chart(spec=spec, theme=None, width="stretch", height=height, key=card.name)


def _render_table(result: QueryResult) -> str:
    """Render `result` as plain HTML, which keeps decimals and works with screen readers and printers."""
    is_numeric_by_column = [
        any(type(row[index]) in (int, float, Decimal) for row in result.rows)
        for index in range(len(result.columns))
    ]

    def render_row(tag: str, values: Sequence[object]) -> str:
        cells = (
            f'<{tag} class="{"figure" if is_numeric else "text"}">{escape(format_value(value))}</{tag}>'
            for value, is_numeric in zip(values, is_numeric_by_column, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    header, body = render_row("th", result.columns), "".join(render_row("td", row) for row in result.rows)
    return f'<div class="rows" tabindex="0"><table><thead>{header}</thead>{body}</table></div>'
