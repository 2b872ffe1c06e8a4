#!/usr/bin/env python3
"""A worker with a thread for each key: hashring run ... --work pipe -- python3 worker.py"""
import json
import sys
from threading import Event, Thread


def sync_key(key: str, token: int, stop: Event) -> None:
    while not stop.wait(1):
        sys.stderr.write(f"syncing {key!r} with token {token}\n")


def stop_and_acknowledge(thread: Thread, stop: Event, ack: str) -> None:
    stop.set()
    thread.join()
    sys.stdout.write(ack + "\n")  # This allows another node to start the key.
    sys.stdout.flush()


jobs: dict[str, tuple[Thread, Event]] = {}
for event in map(json.loads, sys.stdin.buffer):
    key = event["key"]
    if event["event"] == "acquired":
        stop = Event()
        # With daemon threads, an exception in this loop ends the process, and the host restarts it.
        thread = Thread(target=sync_key, args=(key, event["token"], stop), daemon=True)
        thread.start()
        jobs[key] = thread, stop
    else:
        thread, stop = jobs.pop(key)
        Thread(target=stop_and_acknowledge, args=(thread, stop, event["ack"]), daemon=True).start()
