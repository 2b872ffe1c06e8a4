#!/usr/bin/env python3
"""A worker with a thread for each key: hashring run ... --work pipe -- python3 worker.py"""
import json
import sys
from threading import Event, Thread


def sync(key: str, token: int, stop: Event) -> None:
    while not stop.wait(1):
        sys.stderr.write(f"syncing {key!r} with token {token}\n")


def finish(thread: Thread, stop: Event, ack: str) -> None:
    stop.set()
    thread.join()
    sys.stdout.write(ack + "\n")  # Only now may another node start the key.
    sys.stdout.flush()


jobs: dict[str, tuple[Thread, Event]] = {}
for event in map(json.loads, sys.stdin.buffer):
    key = event["key"]
    if event["event"] == "acquired":
        stop = Event()
        # Daemons, so that an error in this loop ends the process, and the host starts another.
        jobs[key] = Thread(target=sync, args=(key, event["token"], stop), daemon=True), stop
        jobs[key][0].start()
    else:
        Thread(target=finish, args=(*jobs.pop(key), event["ack"]), daemon=True).start()
