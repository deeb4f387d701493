"""Start a node's supervisor. It is run by its path, in the user's Python."""

import os
import sys

if sys.version_info < (3, 6):  # noqa: UP036
    sys.exit("muster: The environment has Python " + sys.version.split()[0] + ", older than 3.6.")

# Nothing on the user's PYTHONPATH may stand in for the launcher or the standard library.
users = {os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
standard = os.path.dirname(os.__file__)
sys.path = [entry for entry in sys.path[1:] if entry not in users or entry.startswith(standard)]
sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

__import__("launcher.supervisor").supervisor.main(sys.argv[1], int(sys.argv[2]))
