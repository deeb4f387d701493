"""The table of causes, general and of each framework. The first that fits is the answer."""

from jobs.diagnosis.rules import environment, resources, script
from jobs.diagnosis.rules.rule import Rule
from jobs.frameworks import combined

DISTRIBUTION = Rule.for_each(combined.causes(lambda own: own.distribution))
STALLS = Rule.for_each(combined.causes(lambda own: own.stalls))
# A full disk also raises ResourceExhaustedError, and a missing nvidia-smi FileNotFoundError,
# so the narrow rules come before the broad ones.
RULES = (*DISTRIBUTION, *resources.RULES, *environment.RULES, *script.RULES)
