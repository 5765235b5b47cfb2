"""The peers: their versions, their tuning, and the environments in which they run."""

import hashlib
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from stroomlijn.core.paths import get_cache_path
from stroomlijn.stack.service import run_setup_command

PEERS_DIRECTORY = Path(__file__).parents[1] / "peers"
_SHARED_PACKAGES = ("orjson==3.13.0", "psycopg2-binary==2.9.13")


@dataclass(frozen=True)
class Tuning:
    # Messages per batch; for Flink, rows per JDBC batch.
    batch: int
    # The maximum wait for a batch to fill.
    linger_ms: int = 100
    # Processes, or threads for the engines that have their own.
    parallel: int = 2


@dataclass(frozen=True)
class PeerSpec:
    title: str
    packages: tuple[str, ...]
    # The fastest tuning measured for one reading per message, and for many.
    single_reading_tuning: Tuning
    multi_reading_tuning: Tuning
    # One process with built-in threads and connectors; the other peers use `job.PostgresWriter`.
    has_native_connectors: bool = False
    pom_file_name: str | None = None
    # The JVM is still compiling for about this long.
    jit_warm_up_seconds: float = 0
    # For a peer without wheels for this Python: the newest version that it supports, which uv obtains.
    python_version: str | None = None


PEERS = {
    "flink": PeerSpec(
        "Flink 2.2 SQL",
        # The JDBC connector has no release for a later Flink.
        ("apache-flink==2.2.1",),
        Tuning(5000, 500),
        Tuning(5000, 500),
        has_native_connectors=True,
        pom_file_name="flink-pom.xml",
        jit_warm_up_seconds=12,
        python_version="3.12",
    ),
    "pathway": PeerSpec(
        "Pathway 0.33",
        # It cannot be imported with later releases of OpenTelemetry.
        ("pathway==0.33.0", "opentelemetry-sdk==1.38.0", "opentelemetry-exporter-otlp-proto-grpc==1.38.0"),
        Tuning(200_000, 500),
        Tuning(200, 500),
        has_native_connectors=True,
    ),
    "bytewax": PeerSpec(
        "Bytewax 0.21",
        ("bytewax==0.21.1", "confluent-kafka==2.16.2"),
        Tuning(5000),
        Tuning(20),
        python_version="3.12",
    ),
    "quix": PeerSpec("Quix Streams 3.28", ("quixstreams==3.28.2",), Tuning(50_000, 500), Tuning(100, 500)),
    "faust": PeerSpec(
        "Faust 0.15 take()",
        ("faust-streaming==0.15.6", "aiokafka[lz4]==0.14.0"),
        Tuning(10_000),
        Tuning(100),
    ),
}


def ensure_peer_interpreter(peer_name: str) -> Path:
    """Return the interpreter of `peer_name`'s virtual environment, created in the user cache on first use."""
    peer = PEERS[peer_name]
    pom = (PEERS_DIRECTORY / peer.pom_file_name).read_text() if peer.pom_file_name else ""
    fingerprint = hashlib.sha256(
        repr((peer.packages, _SHARED_PACKAGES, pom, peer.python_version or sys.version)).encode()
    ).hexdigest()[:12]
    directory = get_cache_path("peers") / f"{peer_name}-{fingerprint}"
    interpreter_path = directory / "bin" / "python"
    with FileLock(get_cache_path("peers.lock")):
        if not (directory / "ready").exists():
            shutil.rmtree(directory, ignore_errors=True)
            purpose, uv = f"install {peer.title}, which needs the network once", [sys.executable, "-m", "uv"]
            run_setup_command(
                purpose, [*uv, "venv", "--python", peer.python_version or sys.executable, directory]
            )
            run_setup_command(
                purpose,
                [*uv, "pip", "install", "--python", interpreter_path, *peer.packages, *_SHARED_PACKAGES],
            )
            if pom:
                (directory / "pom.xml").write_text(pom)
                goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
                run_setup_command(purpose, ["mvn", "-q", "-B", goal, "-DoutputDirectory=jars"], cwd=directory)
            (directory / "ready").touch()
    return interpreter_path
