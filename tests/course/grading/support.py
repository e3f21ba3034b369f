"""A teacher's file, answers to it, and the command."""

import csv
import json

from explorer import cli

EXERCISES = """
import numpy as np
import explorer as ex

def launch(factor):
    def at(n):
        x = np.random.default_rng(0).random(n, np.float32)
        arguments = {"x": x, "y": np.full_like(x, np.nan), "n": n}
        return dict(arguments=arguments, grid=n / 64, block=64, reference=lambda x: factor * x)
    return at

print("This must not reach the pipe.")
twice = ex.KernelExercise("twice", launch(2), sizes=[70, 128], at_most={"wasted_sectors": 0},
                          solution="twice.cu", steps=2e5)
WEEKS = {"second": [ex.KernelExercise("thrice", launch(3), sizes=[70])]}
"""


def kernel(name="twice", body=None, index="blockIdx.x * 64 + threadIdx.x"):
    body = body or f"if (i < n) y[i] = {3 if name == 'thrice' else 2} * x[i];"
    return f"__global__ void {name}(const float* x, float* y, int n) {{\n  int i = {index};\n  {body}\n}}\n"


def notebook(*sources):
    cells = [{"cell_type": "code", "source": each.splitlines(keepends=True)} for each in sources]
    return json.dumps({"nbformat": 4, "cells": cells})


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def command(home, files, exercises=EXERCISES):
    write(home / "teacher", {"exercises.py": exercises, "twice.cu": kernel() + "// a secret\n"})
    write(home / "in", files)
    teachers, output = home / "teacher" / "exercises.py", home / "grades.csv"
    return ["grade", str(home / "in"), "--exercises", str(teachers), "--output", str(output)]


def read_rows(home):
    with (home / "grades.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def grade(home, files, *options):
    assert cli.main([*command(home, files), *options]) == 0
    return read_rows(home)
