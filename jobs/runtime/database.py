"""Sharing a process's few database connections between its many threads."""

from django.db import connection


def release() -> None:
    """Hand this thread's pooled connection back, before a wait that may be long."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()
