"""The line of the kernel's own file that each `.loc` stands for."""

import re

_PLACE = re.compile(r"(?:\.loc|inlined_at)\s+(\d+)\s+(\d+)\s+(\d+)")
# LLVM's comment, which may be the only record of the callers: // standard.py:170:27 @[ softmax.py:12:33 ]
_REMARK = re.compile(r"(?://|@\[) ([^@\n]+?):(\d+):\d+")
_FIRST_IN_A_KERNEL = re.compile(r"\.entry\b[^{}]*\{[^{}]*?(\.loc\s[^\n]*)")


class SourceLines:
    """Code from another file, such as cuda_fp16.h, is charged to the line that it was inlined at."""

    def __init__(self, text: str) -> None:
        self.line = 0
        self.is_merged = False  # the compiler made one of several lines' instructions
        self._callers: dict[tuple[str, ...], int] = {}
        self._file, self._file_name = "1", ""
        if first := _FIRST_IN_A_KERNEL.search(text):  # the functions that it calls may come before it
            self._take_as_own(first[1])

    def read(self, text: str, *, begins_kernel: bool) -> None:
        here, *callers = _PLACE.findall(text)
        if begins_kernel:
            self._take_as_own(text)
        if here[0] == self._file and int(here[1]):
            self.line = int(here[1])
        elif callers:
            is_own = callers[0][0] == self._file
            self.line = int(callers[0][1]) if is_own else self._callers.get(callers[0], self.line)
        else:
            own = (int(line) for name, line in _REMARK.findall(text) if name == self._file_name)
            self.line = next(filter(None, own), self.line)
        self._callers[here], self.is_merged = self.line, not int(here[1])

    def _take_as_own(self, text: str) -> None:
        if len(places := _PLACE.findall(text)) == 1:
            remark = _REMARK.search(text)
            self._file, self._file_name = places[0][0], remark[1] if remark else ""
