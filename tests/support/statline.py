"""A mock of CBS's OData service on loopback, and helpers that write and modify tables on disk."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

ODATA_FEED_PATH = "/ODataFeed/odata/"


class MockStatLineServer(ThreadingHTTPServer):
    """Serves the tables in `data_directory` in pages of `page_size`, and its GeoJSON files at the root.

    `injected_errors` maps (resource, page number from 1) to an iterator of errors, one per request: "drop",
    "cut" (a body shorter than its Content-Length), "cut silently" (truncated, without a Content-Length),
    "hang", "loop" (a next link to the same page) or an HTTP status.
    """

    def __init__(self, data_directory=None, page_size=10_000):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.data_directory, self.page_size = data_directory, page_size
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_unavailable = False
        self.injected_errors = {}
        self.request_counts = Counter()
        self.shutdown_event = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown_event.set()
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, request_url = self.server, urlsplit(self.path)
        skip_count = int(parse_qs(request_url.query).get("$skip", [0])[0])
        resource = request_url.path.rpartition("/")[2]
        page_key = (resource, skip_count // server.page_size + 1)
        server.request_counts[page_key] += 1
        injected_error = (
            503 if server.is_unavailable else next(server.injected_errors.get(page_key, iter(())), None)
        )
        relative_path = (
            request_url.path.removeprefix(ODATA_FEED_PATH) + ".json"
            if request_url.path.startswith(ODATA_FEED_PATH)
            else resource
        )
        paths = Path(server.data_directory).rglob("*json") if server.data_directory else ()
        path = next(
            (
                candidate
                for candidate in paths
                if str(candidate.relative_to(server.data_directory)).lower() == relative_path.lower()
            ),
            None,
        )
        if injected_error == "hang":
            server.shutdown_event.wait()
        if injected_error in ("drop", "hang"):
            return
        if isinstance(injected_error, int) or not path:
            self.send_error(injected_error or 404)
            return
        body = path.read_bytes()
        if path.suffix == ".json":
            records, end_index = json.loads(body), skip_count + server.page_size
            response = {"value": records[skip_count:end_index]}
            if end_index < len(records):
                next_skip_count = skip_count if injected_error == "loop" else end_index
                response["odata.nextLink"] = (
                    f"{server.url}{request_url.path}?$format=json&$skip={next_skip_count}"
                )
            body = json.dumps(response).encode()
        self.send_response(200)
        if injected_error != "cut silently":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if injected_error in ("cut", "cut silently") else body)

    def log_message(self, *_):
        pass


def read_resources(table_directory):
    return {path.stem: json.loads(path.read_text()) for path in Path(table_directory).glob("*.json")}


def write_resources(table_directory, resources):
    table_directory.mkdir(parents=True, exist_ok=True)
    for name, records in resources.items():
        (table_directory / f"{name}.json").write_text(json.dumps(records))


def write_table(output_directory, table_id, rows, dimension_types, modified_at="2026-01-01T02:00:00"):
    """Write `rows` as a table. Keys not in `dimension_types` (key to CBS type) are measures."""
    measures = [key for key in rows[0] if key not in (*dimension_types, "ID")]
    properties = [{"Key": key, "Type": dimension_type} for key, dimension_type in dimension_types.items()]
    properties += [{"Key": key, "Type": "Topic", "Unit": "units"} for key in measures]
    codes = {
        key: [{"Key": code} for code in dict.fromkeys(row[key] for row in rows)] for key in dimension_types
    }
    table_infos = [{"Identifier": table_id, "Title": "A test table", "Modified": modified_at}]
    write_resources(
        output_directory / table_id,
        {"TableInfos": table_infos, "DataProperties": properties, "TypedDataSet": rows, **codes},
    )


def write_yearly_table(
    output_directory, table_id="12345ENG", year_count=10, value=1, modified_at="2026-01-01T02:00:00"
):
    rows = [{"Periods": f"{2000 + index}JJ00", "Count_1": value} for index in range(year_count)]
    write_table(output_directory, table_id, rows, {"Periods": "TimeDimension"}, modified_at)


def replace_measures(table, measure_names):
    """Return `table` with the measures in `measure_names`, renumbered from 1.

    Each name is an existing key, whose values are retained, or the stem of a new, empty measure.
    """
    properties_by_key = {entry["Key"]: entry for entry in table["DataProperties"]}
    dimensions = [entry for entry in properties_by_key.values() if "Topic" not in entry["Type"]]
    keys = {
        f"{stem.rsplit('_', 1)[0]}_{column_number}": stem
        for column_number, stem in enumerate(measure_names, 1)
    }
    topics = [{**properties_by_key.get(stem, {"Type": "Topic"}), "Key": key} for key, stem in keys.items()]
    keys |= {entry["Key"]: entry["Key"] for entry in dimensions}
    rows = [{key: row.get(stem) for key, stem in keys.items()} for row in table["TypedDataSet"]]
    return table | {"DataProperties": dimensions + topics, "TypedDataSet": rows}


def select_rows(table, is_selected):
    """Return `table` as cbsodata saves it with `filters`: fewer rows, and the complete metadata."""
    return table | {"TypedDataSet": list(filter(is_selected, table["TypedDataSet"]))}


def select_columns(table, keys):
    """Return `table` as cbsodata saves it with `select`: fewer columns, and the complete metadata."""
    return table | {"TypedDataSet": [{key: row[key] for key in keys} for row in table["TypedDataSet"]]}


def reduce_code_lists(table):
    """Return `table` with only the codes that its rows use."""
    rows = table["TypedDataSet"]
    used_codes = {key: {row[key].strip() for row in rows} for key in rows[0] if key in table}
    return table | {
        key: [code for code in table[key] if code["Key"].strip() in codes]
        for key, codes in used_codes.items()
    }


def list_measure_keys(table):
    return [entry["Key"] for entry in table["DataProperties"] if entry["Type"] == "Topic"]


def replace_release_date(table, release_date):
    """Return `table` as a non-synthetic release dated `release_date`."""
    return table | {
        "TableInfos": [{"Title": table["TableInfos"][0]["Title"], "Modified": f"{release_date}T02:00:00"}]
    }
