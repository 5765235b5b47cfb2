"""Metabase's API through metabase-api, with timeouts, and exceptions for error responses."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import requests
from metabase_api import Metabase_API
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

_TIMEOUT_SECONDS = (5, 120)
# Only for an instance that Stroomlijn sets up: one that exists keeps its owner's choices.
_INITIAL_SETTINGS = {
    "anon-tracking-enabled": False,
    "report-timezone": LOCAL_TIMEZONE,
    "start-of-week": "monday",
}


class MetabaseError(StroomlijnError):
    """A failed request. `status_code` is None without a response; `detail` is Metabase's error text."""

    def __init__(self, message: str, status_code: int | None = None, detail: str = "") -> None:
        super().__init__(message)
        self.status_code, self.detail = status_code, detail


class _HttpClient(Metabase_API):
    """Disables the library's login and session check, which have no timeout and fail before set-up."""

    def authenticate(self) -> None:
        self.header: dict[str, str] = {}

    def validate_session(self) -> None:
        pass


class MetabaseClient:
    def __init__(self, url: str, email: str, password: str) -> None:
        self.url = url.rstrip("/")
        self._email, self._password = email, password
        self._http_client = _HttpClient(self.url, email, password)

    def send_request(
        self, method: Literal["get", "post", "put", "delete"], path: str, body: Any = None
    ) -> Any:
        try:
            # A redirect would carry the session, or a password, to another host.
            response = getattr(self._http_client, method)(
                f"/api/{path}", "raw", json=body, timeout=_TIMEOUT_SECONDS, allow_redirects=False
            )
            if response.status_code >= 300:
                detail = _extract_error_detail(response)
                message = (
                    f"Metabase answered {method.upper()} /api/{path} with {response.status_code}: {detail}"
                )
                raise MetabaseError(message, response.status_code, detail)
            return response.json() if response.content else None
        except requests.RequestException as error:
            # None is retried, since the server may be starting. Any other error means an invalid URL.
            status_code = None if isinstance(error, requests.ConnectionError | requests.Timeout) else 0
            raise MetabaseError(
                f"Metabase does not answer at {self.url} ({type(error).__name__}): start it, or correct "
                "STROOMLIJN_METABASE_URL.",
                status_code,
            ) from None

    @contextmanager
    def open_session(self, timeout_seconds: float) -> Iterator[None]:
        """Wait up to `timeout_seconds` for Metabase and log in. A new instance is set up first."""
        call_with_retry = Retrying(
            retry=retry_if_exception(lambda error: getattr(error, "status_code", 0) in (None, 502, 503)),
            stop=stop_after_delay(timeout_seconds),
            wait=wait_fixed(0.5),
            reraise=True,
        )
        call_with_retry(self.send_request, "get", "health")
        properties = call_with_retry(self.send_request, "get", "session/properties")
        is_new = not properties.get("has-user-setup")
        session = self._run_initial_setup(properties["setup-token"]) if is_new else self._log_in()
        self._http_client.header = {"X-Metabase-Session": session["id"]}
        try:
            if not self.send_request("get", "user/current")["is_superuser"]:
                raise StroomlijnError(
                    f"{self._email} is not an administrator. Set STROOMLIJN_METABASE_EMAIL to one."
                )
            for name, value in _INITIAL_SETTINGS.items() if is_new else ():
                self.send_request("put", f"setting/{name}", {"value": value})
            yield
        finally:
            with suppress(MetabaseError):
                self.send_request("delete", "session")

    def _run_initial_setup(self, token: str) -> Any:
        user = {"email": self._email, "password": self._password}
        return self.send_request(
            "post", "setup", {"token": token, "user": user, "prefs": {"site_name": "Stroomlijn"}}
        )

    def _log_in(self) -> Any:
        try:
            return self.send_request("post", "session", {"username": self._email, "password": self._password})
        except MetabaseError as error:
            if error.status_code not in (400, 401):
                raise
            raise StroomlijnError(
                f"Metabase rejected the login of {self._email} ({error.detail}): check "
                "STROOMLIJN_METABASE_EMAIL and STROOMLIJN_METABASE_PASSWORD."
            ) from None


def _extract_error_detail(response: requests.Response) -> str:
    if response.is_redirect:
        return f"it has moved to {response.headers['location']}; correct STROOMLIJN_METABASE_URL"
    detail = response.text
    with suppress(ValueError, AttributeError):
        body = response.json()
        detail = body.get("error") or body.get("message") or body.get("errors") or detail
    return " ".join(str(detail).split())[:300]
