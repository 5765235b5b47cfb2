"""Select the database login for a section's queries, and draw the sign-in form."""

import psycopg2
import streamlit as st

from dashboards.builtin.markdown_escaping import escape_markdown
from dashboards.models import AccessLevel
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.access.users import resolve_login_name
from warehouse.db.connection import Connection, get_connection_parameters, open_connection


def can_read(settings: Settings, access_level: AccessLevel) -> bool:
    return access_level == "shared" or settings.simulated_fleet or "login" in st.session_state


def open_viewer_connection(settings: Settings, access_level: AccessLevel) -> Connection:
    if access_level == "shared":
        return open_connection(settings, "dashboard")
    if settings.simulated_fleet:
        return open_connection(settings, "operator")
    return connect_as_user(settings, *st.session_state["login"])


def connect_as_user(settings: Settings, user_name: str, password: str) -> Connection:
    # Given an empty name or password, libpq would use those of the account that serves the pages.
    if not (user_name and password):
        raise StroomlijnError("Enter both a user and a password.")
    parameters = {
        name: value
        for name, value in get_connection_parameters(settings, "dashboard").items()
        if name not in ("sslcert", "sslkey")
    }
    try:
        parameters.update(user=resolve_login_name(settings, user_name), password=password, connect_timeout=5)
        return psycopg2.connect(**parameters)
    except psycopg2.Error, ValueError:
        raise StroomlijnError("PostgreSQL rejected this login. Check the user name and password.") from None


def draw_login_form(settings: Settings, widget_key: str) -> None:
    """Draw the sign-in form. Credentials stay in the tab's server-side session and are never persisted."""
    with st.form(widget_key, width=520):
        st.caption(
            "One home's use is personal data, so these cards need your own database login. "
            "An operator makes one with `stroomlijn users`."
        )
        user, password = st.text_input("User"), st.text_input("Password", type="password")
        if st.form_submit_button("Sign in"):
            try:
                connect_as_user(settings, user.strip(), password).close()
            except StroomlijnError as error:
                st.error(escape_markdown(str(error)))
            else:
                st.session_state["login"] = (user.strip(), password)
                st.rerun()


def draw_sign_out_button(widget_key: str) -> None:
    if "login" in st.session_state:
        st.button(
            escape_markdown(f"Sign out {st.session_state['login'][0]}"),
            key=widget_key,
            on_click=st.session_state.pop,
            args=("login",),
        )
