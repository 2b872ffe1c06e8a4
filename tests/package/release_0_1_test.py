"""Rebuilds the examples of release 0.1 against this release, and checks its documented names."""

import json
import os
import re
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

from installed_prefix import InstalledPrefixTest, run_command, run_tests

EXAMPLES = Path(__file__).parent.absolute() / "release_0_1"
TIMEOUT_SECONDS = 60


def list_field_paths(value, prefix):
    if isinstance(value, list):
        return {path for item in value for path in list_field_paths(item, prefix)}
    if isinstance(value, dict):
        return {path for name, field in value.items()
                for path in list_field_paths(field, f"{prefix}.{name}")}
    return {prefix}


class ReleasedInterfaceTest(InstalledPrefixTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.command = cls.prefix / "bin/hashring"
        cls.build_directory = cls.directory / "build"
        run_command("cmake", "-S", EXAMPLES, "-B", cls.build_directory, "-G", "Ninja",
                    f"-DCMAKE_PREFIX_PATH={cls.prefix}")
        run_command("cmake", "--build", cls.build_directory, "--parallel", str(os.cpu_count()))

    def setUp(self):
        self.store = f"local:{self.directory / self.id()}"
        self.output_path = self.directory / f"{self.id()}.log"

    def start_process(self, *command):
        with self.output_path.open("a") as output:
            process = self.enterContext(subprocess.Popen(command, stdout=output, stderr=output))
        self.addCleanup(process.kill)
        return process

    def start_node(self, *flags):
        return self.start_process(self.command, "run", "--store", self.store, *flags)

    def wait_for_output(self, pattern):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (match := re.search(pattern, output := self.output_path.read_text())):
            self.assertLess(time.monotonic(), deadline, f"no {pattern!r} in:\n{output}")
            time.sleep(0.02)
        return match

    def assert_stops_cleanly(self, process):
        process.terminate()
        self.assertEqual(process.wait(TIMEOUT_SECONDS), 0, self.output_path.read_text())

    def collect_interface_names(self):
        """Returns the flags of each subcommand, the metric names and the JSON field paths."""
        names = set()
        for subcommand in re.findall(r"^  ([a-z]+)  ", run_command(self.command, "--help"), re.M):
            flags = re.findall(r"--[a-z][\w-]+", run_command(self.command, subcommand, "--help"))
            names |= {f"{subcommand} {flag}" for flag in flags}

        node = self.start_node("--keys", "0..9", "--work", "events", "--http", "127.0.0.1:0",
                               "--log-level", "info", "--log-format", "json")
        address = self.wait_for_output(r"http://127\.0\.0\.1:\d+")[0]
        names |= list_field_paths(json.loads(self.wait_for_output(r'{.*"token".*}')[0]), "events")
        names |= list_field_paths(json.loads(self.wait_for_output(r'{.*"level".*}')[0]), "log")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{address}/metrics") as response:
            names |= set(re.findall(r"^# TYPE (.*)", response.read().decode(), re.M))
        for path in ["ring.json", "owner.json"]:
            with opener.open(f"{address}/{path}?key=1") as response:
                names |= list_field_paths(json.load(response), path)
        state = run_command(self.command, "print", "--store", self.store, "--json")
        names |= list_field_paths(json.loads(state), "print")
        self.assert_stops_cleanly(node)
        return names

    def test_keeps_flags_metrics_and_json_fields(self):
        released_names = set((EXAMPLES / "interface_names.txt").read_text().splitlines())
        self.assertEqual(released_names - self.collect_interface_names(), set())

    def test_library_example_splits_items(self):
        first = self.start_process(self.build_directory / "example", self.store)
        self.wait_for_output(f"PID {first.pid} processed 100 items")
        second = self.start_process(self.build_directory / "example", self.store)
        self.wait_for_output(rf"PID {second.pid} processed [1-9]\d items")
        self.assert_stops_cleanly(first)
        self.wait_for_output(f"PID {second.pid} processed 100 items")

    def test_demo_configuration_and_pipe_worker_run(self):
        node = self.start_node("--config", EXAMPLES / "demo.toml", "--work", "pipe", "--",
                               "python3", EXAMPLES / "worker.py")
        self.wait_for_output("syncing '99' with token")
        self.assert_stops_cleanly(node)

    def test_work_plugin_hasher_and_key_source_run(self):
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        server.settimeout(TIMEOUT_SECONDS)
        self.start_node("--module-path", f"{self.build_directory}:{self.build_directory}/plugin",
                        "--keys", "shards:orders", "--hasher", "fnv",
                        "--work", "accounts", "--set", f"work.port={server.getsockname()[1]}")
        keys = set()
        for _ in range(64):
            connection = self.enterContext(server.accept()[0])
            with connection.makefile() as stream:
                keys.add(stream.readline().split()[1])
        self.assertEqual(keys, {f"orders/{shard}" for shard in range(64)})


if __name__ == "__main__":
    run_tests()
