"""Kafka clusters outside the supervisor, which the platform treats as external."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager

from stroomlijn.stack.kafka import (
    build_broker_command,
    build_node_properties,
    generate_cluster_id,
    prepare_node,
)


def find_free_ports(port_count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(port_count)
        ]


@contextmanager
def start_brokers(root_directory, broker_count, transform_properties=lambda properties: properties):
    """Start `broker_count` brokers in `root_directory`. `transform_properties` edits each configuration.

    Yield the bootstrap servers and the broker processes by node id.
    """
    ports, cluster_id, processes = find_free_ports(2 * broker_count), generate_cluster_id(), {}
    controller_ports = dict(enumerate(ports[broker_count:], 1))
    try:
        for node_id, port in enumerate(ports[:broker_count], 1):
            node_directory = root_directory / f"node-{node_id}"
            node_directory.mkdir()
            properties = transform_properties(build_node_properties(port, controller_ports, node_id))
            prepare_node(node_directory, properties, cluster_id)
            with (node_directory / "log").open("w") as log_file:
                processes[node_id] = subprocess.Popen(
                    build_broker_command(), cwd=node_directory, stdout=log_file, stderr=log_file
                )
        yield ",".join(f"127.0.0.1:{port}" for port in ports[:broker_count]), processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()
