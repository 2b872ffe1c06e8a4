"""Opens a page in headless Chromium, and runs a sequence of steps on it.

Usage: browser.py URL STEP...

  wait=EXPRESSION   Wait until the JavaScript expression is true.
  print=EXPRESSION  Print the value of the JavaScript expression.
  type=TEXT         Type the text into the page's first input element.
  screenshot=FILE   Save the page as a PNG file.
"""

import base64
import fcntl
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from typing import Any

CHROMIUM_FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--remote-debugging-pipe",
]


class Browser:
    """A DevTools protocol client of a Chromium process, which exits when the socket closes."""

    def __init__(self, profile_directory: str) -> None:
        self.socket, child_socket = socket.socketpair()
        self.socket.settimeout(90)
        # Chromium expects the socket on descriptors 3 and 4, so the original must be neither.
        child_fd = fcntl.fcntl(child_socket, fcntl.F_DUPFD, 10)
        sandbox_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{child_fd} 4>&{child_fd}', "-", "chromium",
             *CHROMIUM_FLAGS, *sandbox_flags, f"--user-data-dir={profile_directory}",
             "about:blank"],
            pass_fds=[child_fd], stdout=sys.stderr)
        child_socket.close()
        os.close(child_fd)
        self.receive_buffer = b""
        self.request_id = 0
        self.session: dict[str, str] = {}
        target = self.call_method("Target.createTarget", url="about:blank")
        self.session = self.call_method("Target.attachToTarget", **target, flatten=True)

    def call_method(self, method: str, **params: Any) -> Any:
        """Sends a request and returns its result. Discards the events that arrive before it."""
        self.request_id += 1
        request = {"id": self.request_id, "method": method, "params": params, **self.session}
        self.socket.sendall(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.receive_buffer:
                self.receive_buffer += (
                    self.socket.recv(1 << 20) or sys.exit(f"Chromium exited during {method}"))
            message, self.receive_buffer = self.receive_buffer.split(b"\0", 1)
            reply = json.loads(message)
            if reply.get("id") == self.request_id:
                return reply["result"]

    def evaluate_expression(self, expression: str) -> Any:
        return self.call_method("Runtime.evaluate", expression=expression)["result"].get("value")

    def wait_until(self, expression: str) -> None:
        deadline = time.monotonic() + 60
        while not self.evaluate_expression(expression):
            if time.monotonic() > deadline:
                page_text = self.evaluate_expression("document.body.innerText")
                sys.exit(f"timed out waiting for {expression}\n{page_text}")
            time.sleep(0.05)

    def run_step(self, action: str, argument: str) -> None:
        if action == "wait":
            self.wait_until(argument)
        elif action == "print":
            print(self.evaluate_expression(argument), flush=True)
        elif action == "type":
            self.evaluate_expression("document.querySelector('input').focus()")
            self.call_method("Input.insertText", text=argument)
        elif action == "screenshot":
            with open(argument, "wb") as file:
                file.write(base64.b64decode(self.call_method("Page.captureScreenshot")["data"]))
        else:
            sys.exit(f"unknown step {action}")

    def close(self) -> None:
        self.socket.close()
        self.process.wait(60)


def main(url: str, *steps: str) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile_directory:
        browser = Browser(profile_directory)
        try:
            browser.call_method("Emulation.setDeviceMetricsOverride",
                                width=1120, height=600, deviceScaleFactor=1, mobile=False)
            browser.call_method("Page.navigate", url=url)
            for step in steps:
                browser.run_step(*step.split("=", 1))
        finally:
            browser.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
