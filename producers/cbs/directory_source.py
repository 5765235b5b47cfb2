"""CBS tables on disk, in the layout of `cbsodata.download_data`: DIR/TABLE/Resource.json."""

import codecs
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from producers.cbs.metadata import ODataRecord
from producers.cbs.table import MissingResourceError
from stroomlijn.core.errors import StroomlijnError


class _ODataResponse(msgspec.Struct):
    """A resource saved as the unmodified response body of the OData service."""

    value: list[ODataRecord]
    next_link: str | None = msgspec.field(default=None, name="odata.nextLink")


@dataclass(frozen=True)
class DirectorySource:
    root_directory: Path

    def list_table_ids(self) -> list[str]:
        return sorted(
            {resource_path.parent.name for resource_path in self.root_directory.glob("[!.]*/*.json")}
        )

    def fetch_resource(self, table_id: str, resource_name: str) -> list[ODataRecord]:
        table_directory = next(
            (
                self.root_directory / stored_id
                for stored_id in self.list_table_ids()
                if stored_id.lower() == table_id.lower()
            ),
            None,
        )
        if not table_directory:
            available_ids = ", ".join(self.list_table_ids()) or "no tables"
            raise MissingResourceError(f"unknown table: {self.root_directory} contains {available_ids}.")
        resource_path = table_directory / f"{resource_name}.json"
        if (
            resource_name == "TypedDataSet"
            and not resource_path.exists()
            and (table_directory / "UntypedDataSet.json").exists()
        ):
            resource_path = table_directory / "UntypedDataSet.json"
        try:
            content = msgspec.json.decode(
                read_json_bytes(resource_path), type=list[ODataRecord] | _ODataResponse
            )
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise StroomlijnError(
                f"{resource_path} is truncated or corrupt ({error}). Download it again."
            ) from None
        if isinstance(content, list):
            return content
        if content.next_link:
            raise StroomlijnError(
                f"{resource_path} contains only one page of several (it has odata.nextLink). Use "
                "`stroomlijn cbs download`."
            )
        return content.value

    def save_table(self, table_id: str, resources: Mapping[str, list[ODataRecord]]) -> None:
        """Write `resources` as the directory of `table_id`. Raise StroomlijnError on an I/O error.

        The directory is replaced by renaming, so it never mixes two releases.
        """
        table_directory = self.root_directory / table_id
        try:
            self.root_directory.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(
                prefix=".download-", dir=self.root_directory
            ) as temporary_directory:
                staging_directory = Path(temporary_directory, "new")
                staging_directory.mkdir()
                for resource_name, records in resources.items():
                    (staging_directory / f"{resource_name}.json").write_bytes(msgspec.json.encode(records))
                if table_directory.exists():
                    # Preserve the user's non-JSON files in the directory.
                    shutil.copytree(
                        table_directory,
                        staging_directory,
                        ignore=shutil.ignore_patterns("*.json"),
                        dirs_exist_ok=True,
                    )
                    table_directory.rename(Path(temporary_directory, "old"))
                staging_directory.rename(table_directory)
        except OSError as error:
            raise StroomlijnError(
                f"{table_directory} cannot be written ({error}). Specify another output directory."
            ) from None


def read_json_bytes(file_path: Path) -> bytes:
    """Return the content of `file_path` without a UTF-8 BOM.

    Raise MissingResourceError if it does not exist, and StroomlijnError on any other I/O error.
    """
    try:
        return file_path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except FileNotFoundError:
        raise MissingResourceError(f"{file_path} is missing: download the table again.") from None
    except OSError as error:
        raise StroomlijnError(
            f"{file_path} cannot be read ({error.strerror}): check its permissions."
        ) from None
