"""A case's id: a hash that depends on its content alone."""

import hashlib
import json
from typing import Any

from fuzzops.core import trees
from fuzzops.core.array_encoding import raw_bytes
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array
from fuzzops.core.value_encoding import Unstorable, encode_case


def _fingerprint(array: Array) -> Any:
    return [array.dtype.name, list(array.shape), hashlib.sha256(raw_bytes(array)).hexdigest()]


def case_id(case: Case, check: str) -> str:
    try:
        content: Any = encode_case(case, _fingerprint)
    except Unstorable:
        content = [case.signature, *map(_fingerprint, trees.tensors(case.args))]
    canonical = json.dumps([case.target, check, content], sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:12]
