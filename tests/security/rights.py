"""The rules that rights.txt gives to routes.

Whatever a route names belongs to bob, in the lab vision. Someone who is not listed in a rule gets
404, and a stranger is asked to sign in.
"""

from pathlib import Path
from typing import NamedTuple

OUTSIDER, FELLOW, OWNER, LAB_ADMIN, SITE_ADMIN = PEOPLE = ("dave", "carol", "bob", "alice", "root")
STRANGER = "stranger"


class Rule(NamedTuple):
    may: tuple[str, ...]
    # They may see that it exists, and get 403.
    may_not: tuple[str, ...] = ()
    stranger: object = "sign in"

    def outcome_for(self, who):
        if who in self.may:
            return "allowed"
        return self.stranger if who == STRANGER else 403 if who in self.may_not else 404


ANYONE = Rule((STRANGER, *PEOPLE))
# Neither Prometheus nor a campus provider is set up here. Each has tests of its own.
SWITCHED_OFF = Rule((), stranger=404)
SIGNED_IN = Rule(PEOPLE)
THE_LAB = Rule((FELLOW, OWNER, LAB_ADMIN, SITE_ADMIN))
OWNER_AND_ADMINS = Rule((OWNER, LAB_ADMIN, SITE_ADMIN), (FELLOW,))
JOBS_OWNER = Rule((OWNER,), (FELLOW, LAB_ADMIN, SITE_ADMIN))
LABS_ADMINS = Rule((LAB_ADMIN, SITE_ADMIN), (FELLOW, OWNER))
LABS_SITE_ADMIN = Rule((SITE_ADMIN,), (FELLOW, OWNER, LAB_ADMIN))
SITE_ADMINS = Rule((SITE_ADMIN,), (OUTSIDER, FELLOW, OWNER, LAB_ADMIN))
MEMBERS = Rule((FELLOW, OWNER, LAB_ADMIN))
SCRIPTS_OWNER = Rule((OWNER,), (FELLOW, LAB_ADMIN))
PRESETS_AUTHOR = Rule((OWNER, LAB_ADMIN), (FELLOW,))
PRIVATE = Rule((OWNER,))
# Each reaches their own files. The site admin has no account on the cluster.
OWN_ACCOUNT = Rule((FELLOW, OWNER, LAB_ADMIN), (SITE_ADMIN,))
OWN_UPLOAD = Rule((OWNER,), (SITE_ADMIN,))


def _read():
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines()[1:]:
        if line.startswith("["):
            rule = globals()[line.strip("[]")]
        elif line:
            methods, route = line.split()
            yield from (((method, route), rule) for method in methods.split(","))


RIGHTS = dict(_read())
