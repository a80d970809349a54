"""Keeping the process as small as its tensors."""

import ctypes
import sys

import torch


def trim_heap(device: torch.device) -> None:
    # glibc keeps the pages of freed tensors, and often cannot use them for the next ones.
    if device.type == "cpu" and sys.platform == "linux" and not torch.compiler.is_compiling():
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
