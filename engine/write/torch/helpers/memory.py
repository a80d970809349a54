"""Keeping the process as small as its tensors."""

import ctypes
import os
import sys
from pathlib import Path

import torch


def trim_heap(device: torch.device, ceiling: int = 0) -> int:
    """Gives freed pages back once the process is larger than `ceiling`, and returns its size."""
    # glibc keeps them, and often cannot use them for the next tensors. But new ones take time.
    if device.type != "cpu" or sys.platform != "linux" or torch.compiler.is_compiling():
        return 0
    library = ctypes.CDLL(None)
    if ceiling == 0:
        # Once it has seen so large a block, glibc no longer gives pages back after every op.
        library.malloc.restype = ctypes.c_void_p
        library.free(ctypes.c_void_p(library.malloc(31 << 20)))
    sizes = Path("/proc/self/statm")
    if (
        not sizes.exists()
        or int(sizes.read_text().split()[1]) * os.sysconf("SC_PAGESIZE") > ceiling
    ):
        getattr(library, "malloc_trim", int)(0)
    return int(sizes.read_text().split()[1]) * os.sysconf("SC_PAGESIZE") if sizes.exists() else 0
