"""Makes a long trace by repeating one iteration of a program's loop, which calls getppid() at the start of each.

Usage: PYTHONPATH=tests repeat_loop.py STEPPER FOLDER MEGABYTES,… PROGRAM [ARGUMENT…]
Writes FOLDER/MEGABYTES.data, with the timing that perf records by default, and prints the instructions in each.
"""

import sys
from pathlib import Path

from support.processor import Features
from support.stepping import single_step
from support.traces import Machine, save_repeated

stepper, folder, sizes, *command = sys.argv[1:]
history = single_step(stepper, Path(folder), *command, marked=True)
machine = Machine(history, Features(timing="mtc", mtc_shift=7, psb_period=4096), interrupts=10**9)
for size in sizes.split(","):
    print(save_repeated(machine, Path(folder) / f"{size}.data", int(size) * 10**6) * len(history.executed()))
