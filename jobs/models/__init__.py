from jobs.models.attempts import Attempt, LiveTask
from jobs.models.chores import Chore
from jobs.models.clusters import Account, Cluster, Condition
from jobs.models.environments import Environment, EnvironmentVersion
from jobs.models.jobs import Event, Job, Preset, Sweep
from jobs.models.labs import Lab, Membership, User
from jobs.models.scripts import Script, ScriptVersion
from jobs.models.states import ACTIVE, FINAL, Reason, State

__all__ = [
    "ACTIVE",
    "FINAL",
    "Account",
    "Attempt",
    "Chore",
    "Cluster",
    "Condition",
    "Environment",
    "EnvironmentVersion",
    "Event",
    "Job",
    "Lab",
    "LiveTask",
    "Membership",
    "Preset",
    "Reason",
    "Script",
    "ScriptVersion",
    "State",
    "Sweep",
    "User",
]
