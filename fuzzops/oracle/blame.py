"""Decides whose fault an exception in a check is, and makes a failure of the subject's."""

import re
import traceback
from pathlib import Path

import jax
import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.failure import Failure
from fuzzops.oracle.trial import Trial

_JUDGING_FOLDERS = [Path(__file__).parents[1] / name for name in ("checks", "oracle", "shadow")]
_WORDS_IN_A_SYMPTOM = 6


def is_our_own(error: BaseException) -> bool:
    """Whether the error arose in fuzzops's own arithmetic, and so is no fault of the subject."""
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    files = [Path(code.co_filename) for code in codes]
    deepest = [file for file in files if not file.is_relative_to(Path(np.__file__).parent)][-1]
    # JAX strips its own frames, so the error of a derivative's rule ends in the transforming call.
    ours = deepest.parent in _JUDGING_FOLDERS and Trial.transformed.__code__ not in codes
    ours &= deepest.name != "in_parts.py"  # It only passes the subject's calls on.
    # XLA's errors have no frame of their own, and surface wherever a result is read.
    return ours and not isinstance(error, jax.errors.JaxRuntimeError)


def crash(case: Case, check: str, error: BaseException) -> Failure:
    name, text = type(error).__name__, str(error).strip()
    # The words of the message tell one crash from another; its shapes and numbers do not.
    plain = re.sub(r"\(.*\)|\[.*\]", "", text.partition("\n")[0])
    words = re.findall(r"\b[A-Za-z_]{3,}\b", plain)[:_WORDS_IN_A_SYMPTOM]
    message = f"{name} during the {check} check: {text:.600}"
    return Failure("crash", case, message, symptom=" ".join([name, *words]), during=check)
