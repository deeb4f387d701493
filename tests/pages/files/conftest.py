import pytest

from jobs.files import path_checks
from portal.pages.files import folders
from tests.harness.disk import home

__all__ = ["home"]


@pytest.fixture(autouse=True)
def _nothing_remembered():
    """Every test's accounts have the same ids, but another home folder."""
    yield
    path_checks._answers.clear()
    folders._places.clear()
