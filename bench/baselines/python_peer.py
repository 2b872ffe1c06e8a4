"""Benchmarks the redis_hashring package, version 0.8, and prints the samples on one line.

PORT is the port of a Redis server on loopback. The subcommands print:

contains PORT HASHER
    For each repetition, the nanoseconds per `contains` call for the keys on stdin.
handover PORT NODE_COUNT ROUND_COUNT
    For each round, the milliseconds for a join and then those for a clean stop.
takeover PORT
    The milliseconds from the SIGKILL of one of three nodes until the others have removed it.
"""

import multiprocessing
import sys
import time
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import redis
from redis_hashring import HashAlgorithm, RingNode

CONVERGENCE_TIMEOUT_SECONDS = 240


class RingUpdate(NamedTuple):
    """The result of one read of the ring by a node."""

    time: float
    node_count: int
    ranges_changed: bool


class InstrumentedNode(RingNode):
    """Records each read of the ring, and when the last join or stop began."""

    def __init__(self, port: int) -> None:
        super().__init__(redis.Redis("127.0.0.1", port), "python-handover")
        self.ring_updates: list[RingUpdate] = []
        self.operation_start_time = 0.0

    def start(self) -> None:
        self.operation_start_time = time.monotonic()
        super().start()

    def remove(self) -> None:
        """Starts the timing of a stop, to exclude the up to 1 s that `stop` waits for a thread."""
        self.operation_start_time = time.monotonic()
        super().remove()

    def _update(self) -> None:
        previous_ranges = self.get_ranges()
        super()._update()
        now = time.monotonic()
        self.ring_updates.append(
            RingUpdate(now, self.get_node_count(), self.get_ranges() != previous_ranges)
        )


def measure_contains_ns(port: int, hasher: str) -> list[float]:
    keys = sys.stdin.read().split()
    client = redis.Redis("127.0.0.1", port)
    algorithm = HashAlgorithm(hasher)
    nodes = [RingNode(client, "python-contains", hash_algorithm=algorithm) for _ in range(100)]
    for node in nodes:
        node.heartbeat()
    nodes[0]._update()
    samples = []
    for _ in range(5):
        start_time = time.perf_counter_ns()
        sum(map(nodes[0].contains, keys))
        samples.append((time.perf_counter_ns() - start_time) / len(keys))
    client.delete("python-contains")
    return samples


def serve_commands(port: int, pipe: Connection) -> None:
    """Runs one node, and executes the commands that arrive on `pipe`.

    The reply to "start" and "stop" is the time at which the operation began. The reply to
    "get_updates" is the node's list of ring updates.
    """
    node = InstrumentedNode(port)
    while True:
        command = pipe.recv()
        if command == "start":
            node = InstrumentedNode(port)
            node.start()
        elif command == "stop":
            node.stop()
        pipe.send(node.ring_updates if command == "get_updates" else node.operation_start_time)


def send_command(pipe: Connection, command: str) -> Any:
    """Returns the reply of `serve_commands` to `command`."""
    pipe.send(command)
    return pipe.recv()


def wait_for_convergence(pipes: list[Connection], start_time: float) -> list[RingUpdate]:
    """Returns each node's first update after `start_time` that has exactly `len(pipes)` nodes."""
    # Polling earlier would compete with the nodes for CPU time.
    time.sleep(0.01 * len(pipes))
    first_updates = []
    for pipe in pipes:
        while not (
            matching_updates := [
                update
                for update in send_command(pipe, "get_updates")
                if update.time > start_time and update.node_count == len(pipes)
            ]
        ):
            if time.monotonic() > start_time + CONVERGENCE_TIMEOUT_SECONDS:
                raise TimeoutError(
                    f"a node's count did not reach {len(pipes)} in {CONVERGENCE_TIMEOUT_SECONDS} s"
                )
            time.sleep(0.02)
        first_updates.append(matching_updates[0])
    return first_updates


def spawn_node_processes(port: int, node_count: int) -> list[Connection]:
    """Returns a pipe to each new process. Separate processes do not share an interpreter lock."""
    pipes = []
    for _ in range(node_count):
        parent_end, child_end = multiprocessing.Pipe()
        multiprocessing.Process(target=serve_commands, args=(port, child_end), daemon=True).start()
        pipes.append(parent_end)
    return pipes


def start_nodes(pipes: list[Connection]) -> None:
    for node_count, pipe in enumerate(pipes, 1):
        wait_for_convergence(pipes[:node_count], send_command(pipe, "start"))


def measure_takeover_ms(port: int) -> float:
    surviving_pipes = spawn_node_processes(port, 2)
    surviving_processes = multiprocessing.active_children()
    start_nodes(surviving_pipes + spawn_node_processes(port, 1))
    (process_to_kill,) = set(multiprocessing.active_children()) - set(surviving_processes)
    kill_time = time.monotonic()
    process_to_kill.kill()
    updates = wait_for_convergence(surviving_pipes, kill_time)
    return 1000 * (max(update.time for update in updates) - kill_time)


def measure_handover_ms(port: int, node_count: int, round_count: int) -> list[float]:
    pipes = spawn_node_processes(port, node_count)
    *permanent_pipes, transient_pipe = pipes
    start_nodes(permanent_pipes)
    samples = []
    for _ in range(round_count):
        join_time = send_command(transient_pipe, "start")
        updates = wait_for_convergence(pipes, join_time)
        samples.append(max(update.time for update in updates) - join_time)
        stop_time = send_command(transient_pipe, "stop")
        updates = wait_for_convergence(permanent_pipes, stop_time)
        samples.append(max(update.time for update in updates if update.ranges_changed) - stop_time)
    return [1000 * seconds for seconds in samples]


def main() -> None:
    subcommand, port_text, *arguments = sys.argv[1:]
    port = int(port_text)
    if subcommand == "contains":
        print(*measure_contains_ns(port, arguments[0]))
    elif subcommand == "takeover":
        print(measure_takeover_ms(port))
    else:
        print(*measure_handover_ms(port, int(arguments[0]), int(arguments[1])))


if __name__ == "__main__":
    main()
