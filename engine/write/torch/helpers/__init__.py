"""ONNX ops that have no one-line form in PyTorch. An export copies the functions that it calls.

A function is found by its op's name in snake case. Its parameters before `*` are the op's inputs,
and attributes are passed by name. `Ints`, `Floats` and `int` inputs are given as Python values.
`opset`, `n_outputs`, `device` and `dtype` (of the first output) are filled in where asked for.
NAME_outputs stands in for NAME where a node has several outputs.
Each must be right at every size, 0 included, and at every rank.
A function may call those above it in its own file. Each file is listed in helpers.gresource.xml.
"""

from collections.abc import Sequence

Ints = Sequence[int]
Floats = Sequence[float]
