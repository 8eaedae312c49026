"""Small Intel PT recordings of a program that stays where the decoder finds it."""

from dataclasses import replace

from support.processor import Features
from support.stepping import single_step
from support.tools import BUILD, PROGRAMS, tool
from support.traces import Machine


def intel_pt_seeds(folder):
    program = folder / "traced"
    tool("gcc", "-O2", "-static", "-pthread", PROGRAMS / "traced.c", "-o", program)
    alone, threads = (
        single_step(BUILD / "single_step", folder, program, what, marked=True) for what in ("", "threads")
    )
    alone = replace(alone, steps=alone.steps[-7000:], mappings=dict.fromkeys(alone.mappings, 0))
    quirks = Features(timing="mtc", psb_period=128, defers_tips=True, long_tnt=True, padding=0.1)
    machines = [
        Machine(alone, overflows=[(6000, 6100)]),
        Machine(alone, Features(timing=None, compresses_returns=False), options={"snapshots": True}),
        Machine(threads, quirks, cpus=2, options={"wide_switches": True}),
    ]
    return [machine.save(folder, name="seed").read_bytes() for machine in machines]
