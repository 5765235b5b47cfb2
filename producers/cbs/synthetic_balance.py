"""A synthetic energy balance with the schema of 83140ENG, for a demo that cannot reach CBS."""

from pathlib import Path

import numpy as np

from producers.cbs.directory_source import DirectorySource
from producers.cbs.metadata import SYNTHETIC_CATALOG

_YEARS = range(1946, 2025)
_BREAKPOINT_YEARS = (1946, 1965, 1980, 2005, 2024)
# Per carrier: title, supply in PJ in each of _BREAKPOINT_YEARS, and the share that is final consumption.
_CARRIERS = {
    "E006459": ("Coal", (300, 400, 200, 300, 200), 0.1),
    "E007215": ("Oil", (50, 800, 1100, 1200, 1000), 0.5),
    "E006560": ("Natural gas", (0, 50, 1300, 1500, 900), 0.5),
    "E006565": ("Renewable energy", (0, 0, 10, 100, 400), 0.3),
    "E006622": ("Other carriers", (0, 0, 50, 80, 80), 0.0),
}
_ELECTRICITY_USE_PJ = (10, 80, 200, 350, 350)
_NUCLEAR_PJ = (0, 0, 40, 40, 40)


def write_synthetic_balance(output_directory: Path) -> None:
    """Write 83140ENG in `output_directory`, flagged as synthetic. Any real release supersedes it."""
    titles = {code: title for code, (title, _, _) in _CARRIERS.items()}
    titles |= {"E006607": "Electricity", "E006602": "Nuclear energy", "T001027": "All carriers"}
    rows = []
    for year in _YEARS:
        supply = {
            code: _interpolate_value(year, breakpoint_values)
            for code, (_, breakpoint_values, _) in _CARRIERS.items()
        }
        balances = {code: _build_balance(pj, round(pj * _CARRIERS[code][2])) for code, pj in supply.items()}
        balances["E006607"] = _build_balance(0, _interpolate_value(year, _ELECTRICITY_USE_PJ))
        balances["T001027"] = {
            key: sum(balance[key] for balance in balances.values()) for key in _build_balance(0, 0)
        }
        balances["E006602"] = _build_balance(_interpolate_value(year, _NUCLEAR_PJ), 0)
        rows += [
            {"EnergyCommodities": code, "Periods": f"{year}JJ00", **balance}
            for code, balance in balances.items()
        ]
    title = "Invented stand-in for the energy balance"
    DirectorySource(output_directory).save_table(
        "83140ENG",
        {
            "TableInfos": [{"Title": title, "Modified": "2000-01-01T00:00:00", "Catalog": SYNTHETIC_CATALOG}],
            "DataProperties": [
                {"Type": "Dimension", "Key": "EnergyCommodities"},
                {"Type": "TimeDimension", "Key": "Periods"},
                *({"Type": "Topic", "Key": key, "Unit": "PJ"} for key in _build_balance(0, 0)),
            ],
            "EnergyCommodities": [{"Key": code, "Title": title} for code, title in titles.items()],
            "Periods": [{"Key": f"{year}JJ00", "Title": str(year)} for year in _YEARS],
            "TypedDataSet": rows,
        },
    )


def _interpolate_value(year: int, breakpoint_values: tuple[int, ...]) -> int:
    return round(float(np.interp(year, _BREAKPOINT_YEARS, breakpoint_values)))


def _build_balance(supply: int, final_use: int) -> dict[str, int]:
    """Return one carrier's annual balance in whole PJ, by CBS measure key. Every balance identity holds."""
    industry, transport, services, agriculture = (
        round(final_use * share) for share in (0.3, 0.25, 0.15, 0.08)
    )
    other_sectors = final_use - industry - transport
    return {
        "TotalPrimaryEnergySupplyTPES_1": supply,
        "IndigenousProduction_2": supply // 2,
        "Imports_3": supply - supply // 2,
        "Exports_4": 0,
        "Bunkers_6": 0,
        "StockChange_7": 0,
        "StatisticalDifferences_8": 0,
        "TotalEnergyConsumption_9": supply,
        "TotalNetEnergyTransformation_16": supply - final_use,
        "Total_19": 0,
        "DistributionLosses_27": 0,
        "TotalFinalConsumption_28": final_use,
        "Total_29": final_use,
        "Total_30": industry,
        "Total_44": transport,
        "DomesticAviation_45": 0,
        "RoadTransport_46": transport,
        "RailTransport_47": 0,
        "PipelineTransport_48": 0,
        "DomesticNavigation_49": 0,
        "NonSpecified_50": 0,
        "Total_51": other_sectors,
        "ServicesWasteWaterAndRepair_52": services,
        "Dwellings_53": other_sectors - services - agriculture,
        "Agriculture_54": agriculture,
        "Fishing_55": 0,
        "NonSpecified_56": 0,
        "Total_57": 0,
    }
