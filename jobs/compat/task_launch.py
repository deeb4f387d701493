"""How the pages described a task's launch when TF_CONFIG was its only role variable."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Start(NamedTuple):
    task: str
    command: str
    tf_config: str


@dataclass(frozen=True)
class ShownTask:
    name: str
    role: str
    command: str
    tf_config: str


def with_tf_config(launch: Any) -> Any:
    launch.tf_config = property(lambda self: self.role_variables["TF_CONFIG"])
    return launch
