"""Check a folder of handed-in .cu files and notebooks against exercises, and write a CSV."""

import argparse
import os
import sys
from collections import Counter
from typing import TYPE_CHECKING

from explorer import checks
from explorer.errors import ExplorerError
from explorer.files.reading import as_path
from explorer.files.writing import check_flags

if TYPE_CHECKING:
    from explorer.course.grading.grades import Grades

SECONDS, GIB = 20.0, 2.0
_MOST_NAMED = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", help="with a file or a folder for each student")
    parser.add_argument(
        "--exercises", metavar="FILE.py", help="your own ex.KernelExercises; default: the first course's"
    )
    parser.add_argument(
        "--only", nargs="+", action="extend", default=[], metavar="NAME", help="these exercises"
    )
    parser.add_argument("--output", metavar="FILE", default="grades.csv", help="default: %(default)s")
    parser.add_argument(
        "--seconds", type=float, default=SECONDS, help="of CPU time for one answer; default: %(default)g"
    )
    parser.add_argument(
        "--memory", type=float, default=GIB, metavar="GIB", help="for one answer; default: %(default)g"
    )


def main(arguments: argparse.Namespace) -> int:
    from explorer.course.grading.grades import Grades
    from explorer.course.grading.hand_ins import SUFFIXES, find_hand_ins
    from explorer.course.grading.limited import Limits
    from explorer.course.grading.marking import Marker
    from explorer.runtime import nvrtc

    for flag, value, most in (("--seconds", arguments.seconds, 3600), ("--memory", arguments.memory, 1024)):
        if not 0.1 <= value <= most:
            checks.refuse(flag, value, f"from 0.1 to {most:,}")
    folder, output = as_path(arguments.folder, "folder"), as_path(arguments.output, "--output")
    file = None if arguments.exercises is None else as_path(arguments.exercises, "--exercises").resolve()
    if file and file.suffix.lower() in SUFFIXES:
        checks.refuse("--exercises", arguments.exercises, "a Python file of ex.KernelExercises")
    if output.suffix.lower() in (*SUFFIXES, ".py", ".xlsx", ".xls", ".ods"):
        checks.refuse("--output", arguments.output, "the name of a CSV file")
    check_flags({"--exercises": arguments.exercises, "--output": arguments.output}, ("--output",))
    nearest = next(each for each in (output, *output.absolute().parents) if each.exists())
    if not os.access(nearest, os.W_OK) or not (nearest is output or nearest.is_dir()):
        raise ExplorerError(f"Cannot write {output}. Choose another path.")  # before the grades are made
    hand_ins, litter = find_hand_ins(folder, filter(None, (file, output)))
    if not nvrtc.name():
        raise ExplorerError(f"Grading needs a compiler. {nvrtc.MISSING}")
    limits = Limits(arguments.seconds, int(arguments.memory * 2**30))
    grades = Grades(hand_ins, Marker(file, folder.resolve()), limits)
    is_started = False
    try:
        with grades:
            grades.prepare([name for each in arguments.only for name in each.split(",") if name])
            is_started = True
            grades.run()
    except KeyboardInterrupt:
        if is_started:
            grades.write(output)
            print(
                f'Interrupted. {output} has what was finished, and the rest as "not graded".', file=sys.stderr
            )
        raise
    grades.write(output)
    print("\n".join(_summary(grades, litter)), f"Wrote {output}.", sep="\n")
    return 0


def _summary(grades: "Grades", litter: int) -> list[str]:
    rows, width = list(grades.rows()), max(map(len, grades.exercises), default=0)
    lines = [f"Hand-ins: {len(grades.hand_ins):,}"]
    for name in grades.exercises:
        outcomes = Counter(row.mark.outcome for row in rows if row.exercise == name)
        counts = [("passed", outcomes.pop("passed", 0)), *outcomes.most_common()]
        lines.append(f"  {name:{width}}  {', '.join(f'{outcome}: {count:,}' for outcome, count in counts)}")
    answers = Counter((row.who, row.exercise) for row in rows)
    remarks = {
        "Not read": [file for each in grades.hand_ins for file in each.unread],
        "With several answers to one exercise, a row each": [who for (who, _), n in answers.items() if n > 1],
        "Not tried first, for want of a solution": grades.untried,
    }
    for remark, listed in remarks.items():
        if names := sorted(set(listed)):
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            lines.append(f"{remark}: {', '.join(map(repr, names[:_MOST_NAMED]))}{more}.")
    return lines + ([f"Hidden folders and system files passed over: {litter:,}."] if litter else [])
