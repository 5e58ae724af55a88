"""DFoT and the sampler still give what they gave when they last passed test_parity.py, which needs ../shared."""

import pytest
from safetensors.torch import load_file

from support import golden
from support.needs import need

TOLERANCE = 1e-3  # the file's float16 alone makes 2e-4


@pytest.mark.parametrize("name", golden.RUNS)
def test_the_output_is_the_recorded_one(name):
    recorded = load_file(golden.FILE)[name].float()
    assert (golden.output(name) - recorded).norm() < TOLERANCE * recorded.norm()


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_what_is_missing_is_a_skip_for_users_and_a_failure_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="no Blender") as raised:
        need(False, "no Blender")
    assert raised.type is outcome
