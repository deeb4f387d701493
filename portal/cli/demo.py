"""A whole portal on loopback, with this computer as its cluster."""

import sys
import threading
import webbrowser
from argparse import Namespace
from importlib.util import find_spec
from socket import socket

from django.conf import settings
from django.db import transaction

from jobs.errors import Invalid
from jobs.models import Cluster, Lab, Membership, User
from portal.accounts.models import ApiToken, SignInLink
from portal.cli.admin import migrate
from portal.cli.processes import listen, run_everything

NAME = "demo"
USUAL_PORT = 8000


def demo(options: Namespace) -> None:
    settings.MUSTER_ALLOW_LOCAL = True
    listener = _listen(options.port)
    settings.MUSTER_URL = f"http://127.0.0.1:{listener.getsockname()[1]}"
    migrate()
    user = _set_up()
    link = SignInLink.issue(user)
    if not find_spec("tensorflow"):
        print(
            'The examples need TensorFlow: install Muster with its "demo" extra.', file=sys.stderr
        )
    print(f"Sign in by this one-time link:\n{link}\n\nFor the client:")
    print(f"MUSTER_URL={settings.MUSTER_URL}\nMUSTER_TOKEN={ApiToken.issue(user, 'Demo')}")
    print(f"\nEverything is kept in {settings.MUSTER_DATA}. Ctrl-C stops the portal.", flush=True)
    if not options.no_browser:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    run_everything(listener)


def _listen(port: int | None) -> socket:
    try:
        return listen("127.0.0.1", USUAL_PORT if port is None else port)
    except Invalid:
        if port is not None:
            raise
        return listen("127.0.0.1", 0)


@transaction.atomic
def _set_up() -> User:
    user, _ = User.objects.get_or_create(
        username=NAME, defaults={"is_superuser": True, "password": "!"}
    )
    cluster, _ = Cluster.objects.update_or_create(
        name="local",
        defaults={
            "is_local": True,
            "scheduler_key": "direct",
            "run_root": str(settings.MUSTER_DATA / "runs"),
            "poll_seconds": 3,
            "file_wait_seconds": 3,
        },
    )
    # Shared, since everyone's jobs run as the one user who started the demo.
    cluster.accounts.get_or_create(user=None, defaults={"login": NAME})
    cluster.accounts.try_again()
    environment, _ = cluster.environments.get_or_create(name="tensorflow", owner=None)
    environment.revise(python=sys.executable)
    lab, _ = Lab.objects.get_or_create(name=NAME)
    lab.clusters.add(cluster)
    Membership.objects.get_or_create(lab=lab, user=user, defaults={"is_admin": True})
    return user
