"""Province and municipality boundaries, from GeoJSON."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events import cbs_messages

_REGION_CODE = re.compile(r"PV[0-9]{2}|GM[0-9]{4}")
# The keys of the name property in CBS's area maps and neighbourhood maps.
_NAME_PROPERTIES = ("statnaam", "gemeentenaam", "gm_naam", "provincienaam", "naam", "name")


class _Feature(msgspec.Struct):
    geometry: dict[str, Any] | None = None
    properties: dict[str, Any] | None = None


class _FeatureCollection(msgspec.Struct):
    features: list[_Feature]


def parse_boundaries(geojson_bytes: bytes) -> list[cbs_messages.Boundary]:
    """Return the province and municipality boundaries in `geojson_bytes`.

    Raise StroomlijnError if it is not GeoJSON, is not in WGS84 or has no such boundary.
    """
    try:
        features = msgspec.json.decode(geojson_bytes, type=_FeatureCollection).features
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise StroomlijnError(
            f"the file is not a GeoJSON feature collection ({error}). Download it again."
        ) from None
    boundaries = {}
    for feature in features:
        properties = {key.lower(): str(value).strip() for key, value in (feature.properties or {}).items()}
        # A district's properties also identify its municipality, and a municipality's its province.
        values = [properties["statcode"]] if "statcode" in properties else list(properties.values())
        region_codes = sorted(filter(_REGION_CODE.fullmatch, values))
        if (
            not region_codes
            or not feature.geometry
            or any(re.match(r"(WK|BU)[0-9]{4}", value) for value in values)
        ):
            continue
        if not _is_in_degrees(feature.geometry.get("coordinates")):
            raise StroomlijnError(
                f"the coordinates of {region_codes[0]} are not longitude and latitude. Use a WGS84 file."
            )
        name = next((properties[key] for key in _NAME_PROPERTIES if key in properties), None)
        boundaries[region_codes[0]] = cbs_messages.Boundary(region_codes[0], name, feature.geometry)
    if not boundaries:
        raise StroomlijnError("no feature has a code such as PV27 or GM0363: use CBS's area boundaries.")
    return list(boundaries.values())


def encode_boundaries(boundaries: list[cbs_messages.Boundary]) -> Iterator[bytes]:
    region_codes = [boundary.region_code for boundary in boundaries]
    return cbs_messages.encode_in_chunks(
        boundaries, lambda chunk: cbs_messages.Boundaries(chunk, region_codes), len(boundaries)
    )


def _is_in_degrees(coordinates: Any) -> bool:
    while isinstance(coordinates, list) and coordinates:
        coordinates = coordinates[0]
    return isinstance(coordinates, int | float) and abs(coordinates) <= 180
