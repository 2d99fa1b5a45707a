"""Correct kernels and variants with one seeded fault each, to measure what a fuzzer finds."""

from . import activations, attention, matmul, norms, selection, sequences, softmax
from .base import KINDS, Fault, Subject

__all__ = ["KINDS", "SUBJECTS", "Fault", "Subject"]

SUBJECTS: list[Subject] = [
    subject
    for family in (attention, matmul, norms, softmax, activations, sequences, selection)
    for subject in family.SUBJECTS
]
