import gc

import pytest

pytest.register_assert_rewrite("tests.harness", "tests.testbed")
pytest_plugins = [
    "tests.testbed.fixtures",
    "tests.harness.browser",
    "tests.harness.cast",
    "tests.harness.lab",
    "tests.harness.services",
    "tests.harness.portal",
    "tests.harness.site",
]


def pytest_collection_finish():
    # Or each full pass of the garbage collector walks all the code that has been imported.
    gc.freeze()
