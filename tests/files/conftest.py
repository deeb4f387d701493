from tests.harness.disk import home

__all__ = ["home"]
