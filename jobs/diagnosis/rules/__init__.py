"""The table of causes, one entry a cause. The first that fits is the answer."""

from jobs.diagnosis.rules import distribution, environment, resources, script

# A full disk also raises ResourceExhaustedError, and a missing nvidia-smi FileNotFoundError,
# so the narrow rules come before the broad ones.
RULES = (*distribution.RULES, *resources.RULES, *environment.RULES, *script.RULES)
