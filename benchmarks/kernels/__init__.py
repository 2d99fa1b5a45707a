"""Correct kernels and variants with one seeded fault each, to measure what a fuzzer finds."""

from . import activations, attention, matmul, norms, selection, sequences, softmax
from .base import KINDS, Fault, Subject
from .held_out import HELD_OUT
from .realistic import REALISTIC

__all__ = ["HELD_OUT", "KINDS", "REALISTIC", "SUBJECTS", "Fault", "Subject"]

SUBJECTS: list[Subject] = [
    subject
    for family in (attention, matmul, norms, softmax, activations, sequences, selection)
    for subject in family.SUBJECTS
] + HELD_OUT
