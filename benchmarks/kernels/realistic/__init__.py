"""Kernels of today's language models, written without sight of the fuzzer's search.

Each has a hand-written backward rule, and half of the faults lie in those rules alone.
"""

from ..base import Subject
from . import attention, experts, fused, memory_bound, recurrences

REALISTIC: list[Subject] = [
    subject
    for family in (attention, memory_bound, recurrences, experts, fused)
    for subject in family.SUBJECTS
]
