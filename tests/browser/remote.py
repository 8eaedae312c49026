"""The other end of remote.js, for the tests and the benchmark."""

import json
import subprocess
from pathlib import Path


class Browser:
    """Calling it calls a method of the page. That fails if the page logs an error or uses the network."""

    def __init__(self, node, kind, program):
        command = [node, Path(__file__).with_suffix(".js"), kind, program]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)

    def __call__(self, method, *arguments, strict=True):
        print(json.dumps([method, *arguments]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert not (strict and answer["problems"]), answer["problems"]
        return answer["result"]
