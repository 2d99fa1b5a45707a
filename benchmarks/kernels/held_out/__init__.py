"""Kernels written without sight of the fuzzer's generators or oracle, as a held-out test."""

from ..base import Subject
from . import reductions, scans, training

HELD_OUT: list[Subject] = [*training.SUBJECTS, *reductions.SUBJECTS, *scans.SUBJECTS]
