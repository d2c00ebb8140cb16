"""Configuration for the examples in docstrings."""

import pytest


@pytest.fixture(autouse=True)
def isolate_doctest(request):
    """Run each docstring example in its own temporary working directory."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
