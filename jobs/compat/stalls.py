"""jobs.diagnosis.rules.stalls as it was released, when its causes could try themselves."""

from jobs.diagnosis.rules import STALLS as RULES
from jobs.frameworks.tensorflow.causes import stalls
from jobs.frameworks.tensorflow.causes.stalls import PROXY, STRAGGLERS, WAITING_FOR_PS

__all__ = ["NO_DEVICE_FILTERS", "PROXY", "RULES", "STRAGGLERS", "WAITING_FOR_PS"]

NO_DEVICE_FILTERS = next(rule for rule in RULES if rule.key == stalls.NO_DEVICE_FILTERS.key)
