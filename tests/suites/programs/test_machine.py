import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from fuzzops import nn
from fuzzops.machine import NetworkMachine


class OneNetwork(NetworkMachine):
    networks = 1


QUICK = settings(
    NetworkMachine.TestCase.settings,
    max_examples=6,
    stateful_step_count=12,
    derandomize=True,
    database=None,
    phases=[Phase.generate],
)

TestNetwork = OneNetwork.TestCase
TestNetwork.settings = QUICK


def test_a_mode_that_does_not_reach_the_layers_is_found(monkeypatch):
    monkeypatch.setattr(nn.Cell, "set_train", lambda self, mode=True: self)
    # What Hypothesis draws depends on the modules that are imported, so a few examples may miss it.
    until_found = settings(QUICK, max_examples=300, report_multiple_bugs=False)
    with pytest.raises(AssertionError, match=r"output \d is wrong"):
        run_state_machine_as_test(OneNetwork, settings=until_found)
