"""Apache Kafka as one KRaft node, from Apache's own jars."""

import base64
import hashlib
import os
import re
import shutil
import tempfile
import uuid
from pathlib import Path

from filelock import FileLock

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.paths import get_cache_path
from stroomlijn.stack.service import Service, exec_process, run_setup_command

_PACKAGE_DIRECTORY = Path(__file__).parent
_POM_PATH = _PACKAGE_DIRECTORY / "pom.xml"
_MIN_JAVA_VERSION = 25
_JAVA_INSTALL_HINT = (
    f"install it with `apt install openjdk-{_MIN_JAVA_VERSION}-jre-headless` or `brew install openjdk`, "
    "or set JAVA_HOME"
)


class Kafka(Service):
    name = "kafka"

    @property
    def is_local(self) -> bool:
        return self.settings.is_kafka_managed

    @property
    def address(self) -> str:
        return self.settings.kafka_servers

    def get_ports(self, process_name: str) -> list[int]:
        return [
            self.instance_directory.get_port("kafka"),
            self.instance_directory.get_port("kafka-controller"),
        ]

    def check_requirements(self) -> dict[str, str]:
        version_match = re.search(
            r'version "((\d+)[^"]*)"', run_setup_command("start Java", [_find_java(), "-version"])
        )
        if not version_match or int(version_match[2]) < _MIN_JAVA_VERSION:
            raise StroomlijnError(
                f"Kafka needs Java {_MIN_JAVA_VERSION} or later, but the version of {_find_java()} is "
                f"{version_match[1] if version_match else 'unknown'}: {_JAVA_INSTALL_HINT}."
            )
        if not _get_jar_directory().exists() and not shutil.which("mvn"):
            raise StroomlijnError(
                "Maven is required to download Kafka's jars, but `mvn` is not on PATH: install it with "
                "`apt install maven` or `brew install maven`."
            )
        return {"Java": version_match[1]}

    def prepare_startup(self) -> None:
        node_directory = self.instance_directory.ensure_directory("kafka")
        port, controller_port = self.get_ports(self.name)
        prepare_node(node_directory, build_node_properties(port, {1: controller_port}), generate_cluster_id())

    def run_process(self, process_name: str) -> None:
        os.chdir(self.instance_directory.ensure_directory("kafka"))
        exec_process(build_broker_command())

    def check_health(self) -> None:
        from stroomlijn.events.kafka_admin import KafkaAdmin

        KafkaAdmin(self.settings, timeout_seconds=2).ping_cluster()

    def initialise_resources(self) -> None:
        from stroomlijn.events.kafka_admin import KafkaAdmin

        KafkaAdmin(self.settings).create_topics()


def build_node_properties(port: int, controller_ports: dict[int, int], node_id: int = 1) -> dict[str, object]:
    """Return the server properties of node `node_id`, a combined broker and controller listening on `port`.

    `controller_ports` maps the id of every node in the cluster to its controller port.
    """
    listeners = f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_ports[node_id]}"
    replication_factor = len(controller_ports)
    return {
        "process.roles": "broker,controller",
        "node.id": node_id,
        "listeners": listeners,
        "advertised.listeners": listeners,
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "controller.quorum.voters": ",".join(
            f"{voter_id}@127.0.0.1:{voter_port}" for voter_id, voter_port in controller_ports.items()
        ),
        # Relative, because a properties file would need escapes for some characters in a path.
        "log.dirs": "data",
        "default.replication.factor": replication_factor,
        "offsets.topic.replication.factor": replication_factor,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": replication_factor,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "share.coordinator.state.topic.replication.factor": replication_factor,
        "share.coordinator.state.topic.min.isr": 1,
        "auto.create.topics.enable": "false",
        "group.initial.rebalance.delay.ms": 0,
        # A killed broker cannot register again until its previous session has expired.
        "broker.session.timeout.ms": 6000,
        "broker.heartbeat.interval.ms": 1000,
        # Retention removes closed segments only, so roll a segment daily.
        "log.roll.hours": 24,
        # Flush before acknowledging: a single broker has no replica to recover from after a power failure.
        "log.flush.interval.messages": 1,
    }


def generate_cluster_id() -> str:
    # A leading dash would be parsed as a command-line option.
    return "A" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]


def prepare_node(node_directory: Path, properties: dict[str, object], cluster_id: str) -> None:
    """Write `properties` to `node_directory`, and format its storage with `cluster_id` if unformatted."""
    _fetch_jars()
    (node_directory / "server.properties").write_text(
        "".join(f"{key}={value}\n" for key, value in properties.items())
    )
    if not (node_directory / "data" / "meta.properties").exists():
        arguments = ["format", "--cluster-id", cluster_id, "--config", "server.properties"]
        command = [*_build_java_command(), "kafka.tools.StorageTool", *arguments]
        run_setup_command("format Kafka's storage", command, cwd=node_directory)


def build_broker_command() -> list[str]:
    """Return the command that runs a prepared node. Its working directory must be the node's directory."""
    return [
        *_build_java_command("-Xms256m", "-Xmx1g", "-XX:+ExitOnOutOfMemoryError"),
        "kafka.Kafka",
        "server.properties",
    ]


def _find_java() -> str:
    """Return the path of `java` from JAVA_HOME, Homebrew or PATH. Raise StroomlijnError if there is none."""
    search_directories = [f"{os.environ['JAVA_HOME']}/bin"] if os.environ.get("JAVA_HOME") else []
    # Homebrew's Java is not on PATH, and the `java` stub that macOS has there only prints an error.
    search_directories += ["/opt/homebrew/opt/openjdk/bin", "/usr/local/opt/openjdk/bin", *os.get_exec_path()]
    if java_path := shutil.which("java", path=os.pathsep.join(search_directories)):
        return java_path
    raise StroomlijnError(
        f"Kafka needs Java {_MIN_JAVA_VERSION} or later, but `java` was not found: {_JAVA_INSTALL_HINT}."
    )


def _build_java_command(*jvm_options: str) -> list[str]:
    logging_option = f"-Dlog4j2.configurationFile={(_PACKAGE_DIRECTORY / 'log4j2.properties').as_uri()}"
    # Disable the C2 compiler: it would use half a core for minutes, and a broker mostly does I/O.
    common_options = ["-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true", logging_option]
    # Kafka's compression libraries load native code and call sun.misc.Unsafe; the JVM warns about both.
    common_options += ["--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"]
    return [_find_java(), *jvm_options, *common_options, "-cp", str(_get_jar_directory() / "*")]


def _get_jar_directory() -> Path:
    """Return the cache directory of Kafka's jars, which is keyed by the hash of pom.xml."""
    return get_cache_path(f"kafka-{hashlib.sha256(_POM_PATH.read_bytes()).hexdigest()[:12]}")


def _fetch_jars() -> None:
    """Download Kafka's jars with Maven, unless they are cached."""
    with FileLock(get_cache_path("kafka.lock")):
        if _get_jar_directory().exists():
            return
        with tempfile.TemporaryDirectory(dir=_get_jar_directory().parent) as temporary_directory:
            shutil.copy(_POM_PATH, temporary_directory)
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
            run_setup_command(
                "download Kafka's jars, which requires network access once",
                ["mvn", "-q", "-B", goal],
                cwd=temporary_directory,
            )
            # Sync before the rename, or a power failure could leave a directory of empty jars.
            os.sync()
            Path(temporary_directory, "target", "dependency").rename(_get_jar_directory())
