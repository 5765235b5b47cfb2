import os
import signal
import socket
import subprocess
import termios
from datetime import UTC, datetime, timedelta
from threading import Event, Thread

import pytest

from producers.p1 import transport
from producers.p1.forwarder import forward_telegrams
from producers.p1.outbox import downsample_readings
from stroomlijn.core.errors import StroomlijnError
from tests.support.meter_files import build_telegram
from tests.support.p1_logs import START, add_even_parity
from tests.support.platform import wait_until


def build_telegram_at(second):
    return build_telegram(f"2501141200{second:02}W", f"000100.{second:03}").encode()


def fetch_import_offsets(platform, meter_id):
    """Return the stored import_t1_wh of `meter_id` above 100 kWh: the `second` of `build_telegram_at`."""
    query = "select distinct import_t1_wh - 100000 from raw.meter_readings where meter_id = %s order by 1"
    return [wh for (wh,) in platform.fetch_rows(query, [meter_id])]


def start_forwarder(platform, *arguments, **streams):
    command = platform.build_command("meters", "p1", *arguments)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=platform.environment, **pipes, **streams)


def test_downsampling_retains_each_meters_first_and_last_reading():
    readings = [(meter, index) for index in range(6) for meter in "ab"]
    assert downsample_readings(readings) == [(meter, index) for index in (0, 2, 4, 5) for meter in "ab"]


def test_an_invalid_source_is_rejected():
    with pytest.raises(StroomlijnError, match="tcp://HOST:PORT"):
        transport.P1Transport("ttyUSB0", None, print)


@pytest.mark.parametrize(
    ("speed", "encode"),
    [(termios.B115200, bytes), (termios.B115200, add_even_parity), (termios.B9600, add_even_parity)],
    ids=["115200 8N1", "115200 7E1", "9600 7E1"],
)
def test_a_serial_port_is_read_at_any_standard_setting(monkeypatch, speed, encode):
    monkeypatch.setattr(transport, "IDLE_TIMEOUT_SECONDS", 0.6)
    meter_descriptor, port_descriptor = os.openpty()
    stop_event = Event()

    def send_telegrams():
        while not stop_event.wait(0.05):
            is_matching = termios.tcgetattr(port_descriptor)[4] == speed
            os.write(meter_descriptor, encode(build_telegram_at(1)) if is_matching else b"\xf8\x80")

    sender = Thread(target=send_telegrams)
    sender.start()
    try:
        arrivals = transport.P1Transport(os.ttyname(port_descriptor), None, print).read_arrivals(stop_event)
        frame = next(frame for frames, _ in arrivals for frame in frames if not frame.error)
    finally:
        stop_event.set()
        sender.join()
        os.close(meter_descriptor)
        os.close(port_descriptor)
    assert "000100.001" in frame.text


def test_standard_input_is_read_to_its_end_with_a_bounded_log(platform):
    corrupt_telegram = build_telegram().replace("100.000", "100.001")
    text = (
        build_telegram_at(1).decode() + corrupt_telegram * 500 + "~" * 100_000 + build_telegram_at(2).decode()
    )
    completed_process = platform.run_command("meters", "p1", "-", "--meter", "piped", input=text)
    platform.run_command("wait")
    assert completed_process.stdout == "502 telegrams read, 2 accepted, 500 set aside.\n"
    assert completed_process.stderr.count("Set aside") == 3
    assert fetch_import_offsets(platform, "piped") == [1, 2]
    assert platform.fetch_rows(
        "select read_at, clock_fault from raw.meter_readings where meter_id = 'piped' order by 1"
    ) == [(START + timedelta(seconds=second), None) for second in (1, 2)]


def test_readings_from_before_an_erasure_are_counted_as_set_aside(platform, tmp_path):
    (tmp_path / "log").write_bytes(b"".join(map(build_telegram_at, (1, 2, 3))))
    summary = forward_telegrams(
        platform.settings,
        transport.P1Transport(str(tmp_path / "log"), None, print),
        "erased",
        Event(),
        print,
        {"erased": START + timedelta(seconds=3)},
    )
    assert summary == "3 telegrams read, 1 accepted, 2 set aside."
    wait_until(lambda: fetch_import_offsets(platform, "erased") == [3])


def test_a_disconnected_bridge_is_reconnected_and_its_old_clock_is_replaced(platform):
    started_at = datetime.now(UTC)
    with socket.create_server(("127.0.0.1", 0)) as bridge:
        bridge.settimeout(60)
        forwarder = start_forwarder(
            platform, f"tcp://127.0.0.1:{bridge.getsockname()[1]}", "--meter", "bridged"
        )
        try:
            for data in (build_telegram_at(1) + build_telegram_at(2)[:90], build_telegram_at(3)):
                with bridge.accept()[0] as connection:
                    connection.sendall(add_even_parity(data))
            wait_until(lambda: fetch_import_offsets(platform, "bridged") == [1, 3])
        finally:
            forwarder.send_signal(signal.SIGTERM)
            summary, _ = forwarder.communicate()
    assert (forwarder.returncode, summary) == (0, b"3 telegrams read, 2 accepted, 1 set aside.\n")
    assert (
        platform.fetch_rows(
            "select read_at >= %s, clock_fault from raw.meter_readings where meter_id = 'bridged'",
            [started_at],
        )
        == [(True, True)] * 2
    )


@pytest.mark.slow
def test_no_reading_is_lost_while_the_broker_is_down(platform):
    continuing_forwarder, stopped_forwarder = (
        start_forwarder(platform, "-", "--meter", name, stdin=subprocess.PIPE) for name in ("on", "off")
    )

    def send_telegram(second):
        for forwarder in (continuing_forwarder, stopped_forwarder):
            forwarder.stdin.write(build_telegram_at(second))
            forwarder.stdin.flush()

    try:
        send_telegram(1)
        wait_until(lambda: fetch_import_offsets(platform, "on") and fetch_import_offsets(platform, "off"))
        platform.run_command("down", "--only", "kafka")
        send_telegram(2)
        for forwarder in (continuing_forwarder, stopped_forwarder):
            assert any(b"buffered until Kafka is available" in line for line in forwarder.stderr)
        send_telegram(3)
        stopped_forwarder.send_signal(signal.SIGTERM)
        assert b"meters import" in stopped_forwarder.communicate()[1]
        platform.run_command("up", "--only", "kafka,postgres,stream")
        continuing_forwarder.communicate()
    finally:
        continuing_forwarder.kill()
        stopped_forwarder.kill()
    assert (continuing_forwarder.returncode, stopped_forwarder.returncode) == (0, 1)
    unsent_path = max((platform.instance_directory / "unsent").iterdir())
    platform.run_command("meters", "import", unsent_path)
    platform.run_command("wait")
    assert fetch_import_offsets(platform, "on") == [1, 2, 3]
    assert fetch_import_offsets(platform, "off")[:2] == [1, 2]
