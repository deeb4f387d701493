"""What frameworks print in healthy runs. It is dimmed, never hidden."""

import re

from jobs.frameworks.combined import log_pattern

NOISE = re.compile(log_pattern(lambda own: own.noise))


def is_noise(text: str) -> bool:
    return NOISE.match(text) is not None
