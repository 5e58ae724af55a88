"""What a test needs from outside the checkout."""

import os

import pytest


def need(present, reason):
    """Skip without it, except in CI, where a skip would hide that nothing was checked."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
