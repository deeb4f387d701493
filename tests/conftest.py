pytest_plugins = [
    "tests.harness.browser",
    "tests.harness.cast",
]
