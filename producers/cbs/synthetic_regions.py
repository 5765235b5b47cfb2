"""The simulator's municipalities with the schema of 86059NED, for a demo that cannot reach CBS."""

from pathlib import Path

from producers.cbs.directory_source import DirectorySource
from producers.cbs.metadata import SYNTHETIC_CATALOG

_PROVINCES = {
    ("PV20", "Groningen"): {"GM0014": "Groningen", "GM1979": "Eemsdelta"},
    ("PV21", "Fryslân"): {"GM0080": "Leeuwarden", "GM1900": "Súdwest-Fryslân"},
    ("PV22", "Drenthe"): {"GM0106": "Assen", "GM0114": "Emmen"},
    ("PV23", "Overijssel"): {"GM0153": "Enschede", "GM0193": "Zwolle"},
    ("PV24", "Flevoland"): {"GM0034": "Almere", "GM0995": "Lelystad"},
    ("PV25", "Gelderland"): {"GM0202": "Arnhem", "GM0268": "Nijmegen"},
    ("PV26", "Utrecht"): {"GM0307": "Amersfoort", "GM0344": "Utrecht"},
    ("PV27", "Noord-Holland"): {"GM0363": "Amsterdam", "GM0392": "Haarlem"},
    ("PV28", "Zuid-Holland"): {"GM0518": "'s-Gravenhage", "GM0546": "Leiden", "GM0599": "Rotterdam"},
    ("PV29", "Zeeland"): {"GM0687": "Middelburg", "GM0715": "Terneuzen"},
    ("PV30", "Noord-Brabant"): {"GM0772": "Eindhoven", "GM0855": "Tilburg"},
    ("PV31", "Limburg"): {"GM0935": "Maastricht", "GM0983": "Venlo"},
}


def write_synthetic_regions(output_directory: Path) -> None:
    """Write 86059NED in `output_directory`, with codes and names only. Any real release supersedes it."""
    title = "The places of the simulated fleet"
    DirectorySource(output_directory).save_table(
        "86059NED",
        {
            "TableInfos": [{"Title": title, "Modified": "2000-01-01T00:00:00", "Catalog": SYNTHETIC_CATALOG}],
            "DataProperties": [
                {"Type": "GeoDimension", "Key": "RegioS"},
                *({"Type": "Topic", "Key": key, "Datatype": "String"} for key in ("Code_1", "Naam_2")),
            ],
            "RegioS": [
                {"Key": code, "Title": name}
                for municipalities in _PROVINCES.values()
                for code, name in municipalities.items()
            ],
            "TypedDataSet": [
                {"RegioS": code, "Code_1": province, "Naam_2": name}
                for (province, name), municipalities in _PROVINCES.items()
                for code in municipalities
            ],
        },
    )
