"""A client of CBS's OData service, built on cbsodata."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec
import requests
from cbsodata import cbsodata3 as cbsodata
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from producers.cbs.metadata import ODataRecord
from producers.cbs.table import MissingResourceError, check_row_limit
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError

# Called with a description of the activity, the completed row count and the total row count, if known.
type TableProgressCallback = Callable[[str, int, int | None], None]


def discard_progress(activity: str, completed_count: int, total_count: int | None) -> None:
    pass


class ServiceUnreachableError(StroomlijnError):
    """The service has not responded to any request, so requests for further tables are skipped."""


class _Page(msgspec.Struct):
    value: list[msgspec.Raw]


class ODataClient:
    def __init__(self, settings: Settings, on_progress: TableProgressCallback = discard_progress) -> None:
        self._settings = settings
        self._on_progress = on_progress
        self._has_responded = False

    def fetch_resource(self, table_id: str, resource_name: str) -> list[ODataRecord]:
        service_url = urlsplit(self._settings.cbs_url)
        session = _RetryingSession(
            self._settings,
            lambda row_count: self._on_progress(f"{table_id} {resource_name}", row_count, None),
        )
        try:
            with session, _patch_cbsodata(session, use_https=service_url.scheme == "https"):
                records = cbsodata.get_meta(
                    table_id, resource_name, catalog_url=service_url.netloc + service_url.path.rstrip("/")
                )
            self._has_responded = True
            return msgspec.convert(records, list[ODataRecord])
        except (requests.RequestException, msgspec.DecodeError, ValueError) as error:
            raise self._convert_error(error, resource_name) from None

    def _convert_error(self, error: Exception, resource_name: str) -> StroomlijnError:
        service_label = f"CBS at {self._settings.cbs_url}"
        # cbsodata raises a new HTTPError without the response; the original error is its cause.
        response = getattr(error.__cause__, "response", None)
        if response is not None and response.status_code == 404:
            self._has_responded = True
            if resource_name == "TableInfos":
                return MissingResourceError(
                    f"unknown table: {service_label} has no such id. Look it up in StatLine."
                )
            return MissingResourceError(
                f"{service_label} has no {resource_name} for this table: try again later."
            )
        cause = f"HTTP {response.status_code}" if response is not None else _describe_root_cause(error)
        if not self._has_responded and isinstance(error, requests.ConnectionError | requests.Timeout):
            return ServiceUnreachableError(
                f"{service_label} cannot be reached ({cause}). Check the network and STROOMLIJN_CBS_URL, or "
                "replay a directory with --from."
            )
        return StroomlijnError(
            f"{service_label} did not return a complete {resource_name} ({cause}). Try again later."
        )


def fetch_file(settings: Settings, url: str) -> bytes:
    """Return the response body of `url`, with retries. Raise StroomlijnError if every attempt fails."""

    def fetch_content() -> bytes:
        response = requests.get(url, timeout=settings.cbs_timeout)
        response.raise_for_status()
        return response.content

    try:
        return _build_retry_policy(settings)(fetch_content)
    except requests.RequestException as error:
        raise StroomlijnError(
            f"{url} cannot be fetched ({_describe_root_cause(error)}): try again later."
        ) from None


class _RetryingSession(requests.Session):
    """Retries each page separately. cbsodata has no timeout, and fails the whole table if one page fails."""

    def __init__(self, settings: Settings, on_progress: Callable[[int], None]) -> None:
        super().__init__()
        self._settings = settings
        self._on_progress = on_progress
        self._row_count = 0
        self._requested_urls: set[str] = set()

    def fetch_page(self, request: requests.PreparedRequest, **_: Any) -> requests.Response:
        url = str(request.url)
        if url in self._requested_urls or urlsplit(url).hostname != urlsplit(self._settings.cbs_url).hostname:
            raise ValueError(f"the next page was already requested, or is on another host: {url}")
        self._requested_urls.add(url)
        return _build_retry_policy(self._settings)(self._send_request, request)

    def _send_request(self, request: requests.PreparedRequest) -> requests.Response:
        # cbsodata's own options ignore no_proxy and REQUESTS_CA_BUNDLE.
        options = self.merge_environment_settings(request.url, {}, None, None, None)
        try:
            response = self.send(request, timeout=self._settings.cbs_timeout, **options)
        except requests.exceptions.ChunkedEncodingError:
            raise ValueError("the response was truncated") from None
        if response.status_code >= 500 or response.status_code == 429:
            response.raise_for_status()
        if response.ok:
            self._row_count += len(msgspec.json.decode(response.content, type=_Page).value)
            check_row_limit(self._row_count)
            self._on_progress(self._row_count)
        return response


@contextmanager
def _patch_cbsodata(session: _RetryingSession, use_https: bool) -> Iterator[None]:
    """Make cbsodata use `session` and `use_https` inside the context.

    It accepts neither a session nor a scheme as an argument: both are globals of its module.
    """

    class SessionAdapter:
        send = staticmethod(session.fetch_page)

    original_globals = cbsodata.Session, cbsodata.options.use_https
    cbsodata.Session, cbsodata.options.use_https = SessionAdapter, use_https
    try:
        yield
    finally:
        cbsodata.Session, cbsodata.options.use_https = original_globals


def _build_retry_policy(settings: Settings) -> Retrying:
    return Retrying(
        retry=retry_if_exception_type((requests.RequestException, msgspec.DecodeError, ValueError)),
        stop=stop_after_attempt(settings.cbs_attempts),
        wait=wait_exponential(multiplier=0.5, max=30),
        reraise=True,
    )


def _describe_root_cause(error: BaseException) -> str:
    """Return the message of the innermost cause of `error`, which requests wraps in several exceptions."""
    while inner_error := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = inner_error
    return str(error) or type(error).__name__
