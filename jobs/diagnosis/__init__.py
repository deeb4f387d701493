"""Why a job stopped: one sentence of cause, the task at fault, its lines and the fix."""

from jobs.diagnosis.attempts import diagnose

__all__ = ["diagnose"]
