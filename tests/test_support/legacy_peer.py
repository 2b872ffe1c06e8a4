"""Runs a legacy node for the tests, until it receives SIGTERM.

The implementation "real" is the redis_hashring package. The implementation "own" is written from
the wire format. Like the package, it exits on a member or a notice that it cannot parse.

Whenever its state changes, the node prints a line with its node count, followed by the keys from 0
to 199 that it owns.
"""

import argparse
import bisect
import ctypes
import os
import random
import signal
import socket
import threading
import time
import zlib
from typing import Any, Callable

LEASE_SECONDS = 60
HEARTBEAT_INTERVAL_SECONDS = 10
KEY_COUNT = 200


class Connection:
    """A minimal Redis client for array, bulk string and integer replies."""

    def __init__(self, port: int) -> None:
        self.stream = socket.create_connection(("127.0.0.1", port)).makefile("rwb")

    def execute_command(self, *arguments: object) -> Any:
        self.stream.write(b"*%d\r\n" % len(arguments))
        for encoded in (str(argument).encode() for argument in arguments):
            self.stream.write(b"$%d\r\n%s\r\n" % (len(encoded), encoded))
        self.stream.flush()
        return self.read_reply()

    def read_reply(self) -> Any:
        line = self.stream.readline().decode()
        if line[0] == "*":
            return [self.read_reply() for _ in range(int(line[1:]))]
        if line[0] == "$":
            return self.stream.read(int(line[1:]) + 2)[:-2].decode()
        return int(line[1:])


def make_hash_function(name: str) -> Callable[[bytes], int]:
    if name == "crc32":
        return zlib.crc32
    xxh32 = ctypes.CDLL("libxxhash.so.0").XXH32
    xxh32.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint32]
    xxh32.restype = ctypes.c_uint32
    return lambda key: int(xxh32(key, len(key), 0))


class Peer:
    """Implements the part of redis_hashring.RingNode that `main` uses."""

    def __init__(self, port: int, ring: str, hasher_name: str) -> None:
        self.client = Connection(port)
        self.subscriber = Connection(port)
        self.lock = threading.Lock()
        self.ring = ring
        self.hash_key = make_hash_function(hasher_name)
        self.node_name = f"legacy:{os.getpid()}"
        self.members = [
            f"{random.getrandbits(32)}:{self.node_name}:{random.getrandbits(32):08x}"
            for _ in range(16)
        ]
        self.replicas: list[tuple[int, str]] = []

    def start(self) -> None:
        self.subscriber.execute_command("SUBSCRIBE", self.ring)
        for loop in (self.run_subscriber_loop, self.run_heartbeat_loop):
            threading.Thread(target=loop, daemon=True).start()

    def stop(self) -> None:
        self.lock.acquire()  # Never released, so that no heartbeat adds the members again.
        self.client.execute_command("ZREM", self.ring, *self.members)
        self.client.execute_command("PUBLISH", self.ring, "*")

    def contains(self, key: str) -> bool:
        replicas = self.replicas
        point = self.hash_key(key.encode())
        next_index = bisect.bisect_right(replicas, point, key=lambda replica: replica[0])
        return bool(replicas) and replicas[next_index - 1][1] == self.node_name

    def get_node_count(self) -> int:
        return len({node_name for _, node_name in self.replicas})

    def run_subscriber_loop(self) -> None:
        while self.subscriber.read_reply():
            self.reload_replicas()

    def run_heartbeat_loop(self) -> None:
        while True:
            with self.lock:
                arguments = [value for member in self.members for value in (time.time(), member)]
                if self.client.execute_command("ZADD", self.ring, *arguments):
                    self.client.execute_command("PUBLISH", self.ring, "*")
            self.reload_replicas()
            time.sleep(HEARTBEAT_INTERVAL_SECONDS)

    def reload_replicas(self) -> None:
        with self.lock:
            min_score = time.time() - LEASE_SECONDS
            members = self.client.execute_command("ZRANGEBYSCORE", self.ring, min_score, "+inf")
            parts = (member.split(":") for member in members)
            self.replicas = sorted((int(point), f"{host}:{pid}") for point, host, pid, _ in parts)


def make_real_node(port: int, ring: str, hasher_name: str) -> Any:
    import redis
    import redis_hashring

    algorithm = redis_hashring.HashAlgorithm(hasher_name)
    return redis_hashring.RingNode(redis.Redis("127.0.0.1", port), ring, hash_algorithm=algorithm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("implementation", choices=["own", "real"])
    parser.add_argument("port", type=int)
    parser.add_argument("ring")
    parser.add_argument("hasher", choices=["xxhash", "crc32"])
    arguments = parser.parse_args()

    def exit_on_thread_error(hook_arguments: threading.ExceptHookArgs) -> None:
        threading.__excepthook__(hook_arguments)
        os._exit(1)

    threading.excepthook = exit_on_thread_error
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    make_node = make_real_node if arguments.implementation == "real" else Peer
    node = make_node(arguments.port, arguments.ring, arguments.hasher)
    node.start()
    last_report: list[int] = []
    while not signal.sigtimedwait([signal.SIGTERM], 0.03):
        report = [node.get_node_count()]
        report += [key for key in range(KEY_COUNT) if node.contains(str(key))]
        if report != last_report:
            print(*report, flush=True)
            last_report = report
    node.stop()
    os._exit(0)


if __name__ == "__main__":
    main()
