"""Why TensorFlow jobs fail or hang."""

from jobs.frameworks.causes import Causes
from jobs.frameworks.tensorflow.causes import distribution, environment, gpus, stalls

CAUSES = Causes(
    distribution=distribution.CAUSES,
    gpus=gpus.CAUSES,
    environment=environment.CAUSES,
    stalls=stalls.CAUSES,
    left_behind=stalls.NO_DEVICE_FILTERS,
)
