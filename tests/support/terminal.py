"""A real terminal, in tmux."""

import os
import re
import subprocess
import time

from support.tools import BARE, need


class Terminal:
    def __init__(self, folder):
        self.tmux = [need("tmux"), "-u", "-f", os.devnull, "-S", folder / "tmux"]

    def call(self, *arguments):
        return subprocess.run([*self.tmux, *arguments], env=BARE, capture_output=True, text=True, check=True).stdout

    def start(self, command, rows=30):
        self.call("new-session", "-d", "-x", "110", "-y", str(rows), f"{command}; echo status $?; exec sleep 60")

    def expect(self, pattern, *keys):
        """Presses the keys and waits until the screen matches."""
        for key in keys:
            self.call("send-keys", key)
        deadline = time.monotonic() + 30
        while not re.search(pattern, screen := self.call("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)
        return screen
