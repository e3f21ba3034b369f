"""A kernel's PTX, with the source line of each instruction."""

import json
import re
from functools import lru_cache

from explorer.core.kernel_source import KernelSource
from explorer.runtime import compiler_process, disk_cache
from explorer.runtime.compiler import compile_kernel, disk_key


@lru_cache(maxsize=32)
def ptx_with_lines(kernel: KernelSource, arch: str) -> tuple[str, str]:
    """The text, and the kernel's name in it. Line information leaves the machine code as it is."""
    if kernel.language == "ptx":  # its own lines are the ones shown, and it is traced with no assembler
        return re.sub(r"\.(?:loc|file)\s[^\n]*", "", kernel.code), kernel.entry
    if kernel.language != "cuda":
        compiled = compile_kernel(kernel, arch)
        return compiled.listings["PTX"], compiled.entry
    key = f"PTX {disk_key(kernel, arch)}"
    if stored := disk_cache.load(key):
        text, entry = json.loads(stored)
        return text, entry
    output = compiler_process.run(kernel, arch.replace("sm_", "compute_"), ptx=True, options=["-lineinfo"])
    text = output.image.rstrip(b"\0").decode(errors="replace")
    disk_cache.store(key, json.dumps([text, output.entry]).encode())
    return text, output.entry
