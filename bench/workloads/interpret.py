"""Keeps many parts of CPython busy for argv[1] seconds."""

import argparse
import ast
import difflib
import inspect
import json
import pickle
import re
import sys
import time

source = inspect.getsource(argparse)
lines = source.splitlines()
deadline = time.monotonic() + float(sys.argv[1])
while time.monotonic() < deadline:
    tree = ast.parse(source)
    compile(tree, "argparse", "exec")
    words = {word: len(word) for word in sorted(re.findall(r"\w+", ast.dump(tree)))}
    pickle.loads(pickle.dumps(json.loads(json.dumps(words))))
    list(difflib.unified_diff(lines[:400], lines[200:600]))
