"""Misspelt field names, on both paths of the decoder."""

import json
from datetime import UTC, datetime

import pytest

from stroomlijn.events.decoding import decode_events
from stroomlijn.events.message_buffer import MessageBuffer
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC, USAGE_TOPIC

NOW = datetime(2027, 1, 2, 12, tzinfo=UTC)
VALID_EVENTS = {
    READINGS_TOPIC: {"read_at": "2027-01-02T10:15:00Z", "import_t1_wh": 5},
    USAGE_TOPIC: {"starts_at": "2027-01-02T10:15:00Z", "ends_at": "2027-01-02T10:30:00Z", "import_t1_wh": 5},
    REGISTRY_TOPIC: {"municipality_code": "GM0363"},
}
ANY_IMPORT, ANY_EXPORT = "import_t1_wh or import_t2_wh", "export_t1_wh or export_t2_wh"


def decode_variants(topic, *extra_fields):
    """Decode three events for each of `extra_fields`. The scanner declines the third, for its meter id."""
    lines = [
        json.dumps({"meter_id": meter_id, **VALID_EVENTS[topic], **fields}).encode()
        for fields in extra_fields
        for meter_id in ("m", "n", "é")
    ]
    return decode_events(topic, MessageBuffer.from_chunks([b"\n".join(lines)]), NOW)


@pytest.mark.parametrize("topic", [READINGS_TOPIC, USAGE_TOPIC], ids=lambda topic: topic.name)
@pytest.mark.parametrize(
    ("names", "expected_field"),
    [
        (
            "importT1Wh IMPORT_T1_WH import-t1-wh import_t1 import_t1_w import_t1_kw import_t1_hw",
            "import_t1_wh",
        ),
        ("export_t1_kwh export_t1_MWh export_wh_t1 t1_export_wh export_1_wh exported_t1_wh", "export_t1_wh"),
        ("imprt_t2_wh improt_t2_kwh immport_t2_wh import_tariff2_wh import_high_kwh", "import_t2_wh"),
        ("exprot_t2_wh energy_export_t2_kwh total_power_export_t2_kwh export_t2_whh", "export_t2_wh"),
        ("import_wh import_kwh import_t3_wh total_import_kwh", ANY_IMPORT),
        ("export export_wh exportKwh exprt_wh", ANY_EXPORT),
        ("gas gas_m3 gas_m³ gasDm3 gas_dm gas_l gas_liters gas_kwh gaz_dm3 gas_md3 total_gas_m3", "gas_dm3"),
    ],
)
def test_near_miss_of_a_quantity_is_a_dead_letter_that_names_the_field(topic, names, expected_field):
    for name in names.split():
        decoded = decode_variants(topic, {name: 1}, {})
        assert len(decoded.events) == 3, name
        expected_reason = f"unknown field: {json.dumps(name)} is probably {expected_field}"
        assert [rejection.reason for rejection in decoded.rejections] == [expected_reason] * 3


@pytest.mark.parametrize("topic", [READINGS_TOPIC, USAGE_TOPIC], ids=lambda topic: topic.name)
def test_announced_and_common_device_fields_are_no_near_misses(topic):
    names = """
        import_w export_w voltage_l1_v voltage_l3_v current_l1_a production_wh heat_mj water_dm3
        import_kw importW import_l1_w export_l2_w import_l1_wh import_t1_kvarh import_t1_eur import_price
        import_power imported imported_at exported_by importer import_id import_tariff export_limit_w expert
        report active_tariff tariff active_power_w gas_dm3_h gas_m3h gas_flow gas_valve
        gas_id serial_number Serial rssi wifi_ssid firmware id meter meter_type meter_model timestamp sent_at
        received_at source schema_version season gas_meter gas_timestamp
    """.split()  # noqa: SIM905
    decoded = decode_variants(topic, dict.fromkeys(names, 1))
    assert [rejection.reason for rejection in decoded.rejections] == []
    assert decoded.unknown_field_counts == dict.fromkeys(names, 3)


def test_device_total_is_accepted_only_beside_the_registers_that_it_repeats():
    decoded = decode_variants(
        READINGS_TOPIC, {"import_t2_wh": 2, "import_wh": 7}, {"import_t2_wh": None, "import_wh": 7}
    )
    assert decoded.events["import_t2_wh"].to_list() == [2] * 3
    assert [rejection.reason for rejection in decoded.rejections] == [
        f'unknown field: "import_wh" is probably {ANY_IMPORT}'
    ] * 3


def test_reason_names_every_near_miss_of_an_event_without_known_fields():
    payload = b'{"meterId":"m","readAt":"2027-01-02T10:15:00Z","importT1Wh":5}'
    [rejection] = decode_events(READINGS_TOPIC, MessageBuffer.from_chunks([payload]), NOW).rejections
    assert rejection.reason == (
        'unknown field: "meterId" is probably meter_id; "readAt" is probably read_at; '
        '"importT1Wh" is probably import_t1_wh'
    )


@pytest.mark.parametrize(
    ("name", "expected_field"),
    [
        ("validFrom", "valid_from"),
        ("valid_form", "valid_from"),
        ("capacity", "capacity_kw"),
        ("capacity_w", "capacity_kw"),
        ("capacityKva", "capacity_kw"),
        ("solar", "has_solar"),
        ("dweling_type", "dwelling_type"),
    ],
)
def test_near_miss_of_a_registration_field_is_a_dead_letter(name, expected_field):
    reasons = [rejection.reason for rejection in decode_variants(REGISTRY_TOPIC, {name: 1}).rejections]
    assert reasons == [f'unknown field: "{name}" is probably {expected_field}'] * 3


def test_other_registration_fields_are_counted():
    fields = dict.fromkeys(["municipality", "valid_to", "solar_kwp", "postcode", "gas", "import_kwh"], 1)
    assert decode_variants(REGISTRY_TOPIC, fields).unknown_field_counts == dict.fromkeys(fields, 3)
