"""The HTTP side: each request must fit Metabase's OpenAPI description before the instance sees it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match

from tests.support.metabase.instance import ApiError, MockMetabaseApi

_UNAUTHENTICATED_ROUTES = {
    ("GET", "/api/session/properties"),
    ("POST", "/api/setup"),
    ("POST", "/api/session"),
}
# The description writes `oneOf` where Metabase dispatches on a value, and so its branches overlap.
_Validator = validators.extend(Draft202012Validator, {"oneOf": Draft202012Validator.VALIDATORS["anyOf"]})


class MockMetabaseServer(HTTPServer):
    """Records invalid requests in `schema_violations`. The first health checks can be made to return 503."""

    def __init__(self, openapi_spec):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.openapi_spec = openapi_spec
        self.api = MockMetabaseApi()
        self.schema_violations = []
        self.remaining_startup_check_count = 0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def dispatch_request(self, method, url, session_id, body):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        if path == "/api/health":
            self.remaining_startup_check_count -= 1
            return (
                (503, {"status": "initializing"})
                if self.remaining_startup_check_count >= 0
                else (200, {"status": "ok"})
            )
        template, arguments = self._validate_request(method, path, query, body)
        if (method, path) not in _UNAUTHENTICATED_ROUTES and session_id not in self.api.sessions:
            raise ApiError(401, "Unauthenticated")
        name = "_".join([method.lower(), *re.findall(r"[a-z]+", re.sub(r"\{.*?\}", "one", template))[1:]])
        reply = getattr(self.api, name)(*arguments, **query, **({} if body is None else {"body": body}))
        return 204 if reply is None else 202 if path.endswith("/query") else 200, reply

    def _validate_request(self, method, path, query, body):
        for template in sorted(self.openapi_spec["paths"], key=lambda item: item.count("{")):
            if match := re.fullmatch(re.sub(r"\{.*?\}", "([^/]+)", template), path):
                break
        operation = self.openapi_spec["paths"][template].get(method.lower()) if match else None
        if operation is None:
            self._reject_request(f"{method} {path} does not exist")
        declared = {item["name"]: item["schema"] for item in operation["parameters"]}
        arguments = [int(part) if part.isdigit() else part for part in match.groups()]
        parameters = dict(zip(re.findall(r"\{(.*?)\}", template), arguments, strict=True)) | query
        self._validate_schema(path, {"properties": declared}, parameters)
        if "requestBody" in operation:
            self._validate_schema(
                path, operation["requestBody"]["content"]["application/json"]["schema"], body
            )
        for parameter in (body or {}).get("parameters", []) if method == "PUT" else ():
            schema = self.openapi_spec["components"]["schemas"]["metabase.parameters.schema.parameter"]
            self._validate_schema(path, schema, parameter)
        return template, arguments

    def _validate_schema(self, path, schema, value):
        """Validate `value`. Reject undeclared keys, as recent releases do although the spec allows them."""
        closed_schema = schema | {"additionalProperties": not schema.get("properties")}
        validator = _Validator(closed_schema | {"components": self.openapi_spec["components"]})
        if error := best_match(validator.iter_errors(value)):
            self._reject_request(f"{path} at {error.json_path}: {error.message}")

    def _reject_request(self, violation):
        self.schema_violations.append(violation)
        raise ApiError(400, violation)


class _Handler(BaseHTTPRequestHandler):
    def _handle_request(self):
        content = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        try:
            status, reply = self.server.dispatch_request(
                self.command, self.path, self.headers["X-Metabase-Session"], json.loads(content or "null")
            )
        except ApiError as error:
            status, reply = error.status_code, error.body
        encoded = b"" if reply is None else json.dumps(reply, default=str).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(encoded)))
        self.end_headers()
        self.wfile.write(encoded)

    do_GET = do_POST = do_PUT = do_DELETE = _handle_request

    def log_message(self, *_):
        pass
