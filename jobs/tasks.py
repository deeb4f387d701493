"""Celery's entry points. Each takes ids, and is safe to lose or to run twice."""
