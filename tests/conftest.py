pytest_plugins = [
    "tests.clusters.fixtures",
    "tests.harness.browser",
    "tests.harness.cast",
    "tests.harness.portal",
    "tests.harness.services",
    "tests.harness.site",
]
