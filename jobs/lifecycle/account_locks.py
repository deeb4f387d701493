"""One lock for each kind of an account's work, so a slow submission never holds up a cancel."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps

from django.db import InterfaceError, OperationalError

from jobs.models import Account, Attempt
from jobs.runtime import locks
from jobs.runtime.celery_tasks import CeleryTask
from jobs.transport import TransportError

# A dead cluster can tie up only this many of a worker's threads. It is also fewer than the ten
# logins that sshd takes at once.
THREADS_A_CLUSTER = 8

logger = logging.getLogger(__name__)
_threads: dict[int, threading.Semaphore] = {}


def lock_name(task: CeleryTask, account_id: int) -> str:
    return f"{task}-{account_id}"


def account_lock(name: CeleryTask) -> Callable[[Callable[[Account], None]], Callable[[int], None]]:
    """Run the work unless it is running already. The reconciler sends again what is refused."""

    def decorate(work: Callable[[Account], None]) -> Callable[[int], None]:
        @wraps(work)
        def run(account_id: int) -> None:
            with locks.held(lock_name(name, account_id)) as free:
                if free and (account := load(account_id)):
                    _in_a_cluster_thread(work, account)

        return run

    return decorate


def load(account_id: int) -> Account | None:
    accounts = Account.objects.exclude(cluster__scheduler_key="").select_related("cluster")
    return accounts.filter(pk=account_id).defer("cluster__inventory_data").first()


@contextmanager
def isolated(attempt: Attempt) -> Iterator[None]:
    """Keep a fault in one job's handling from stopping the account's other jobs."""
    try:
        yield
    except (TransportError, OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("%s could not be handled", attempt)


def _in_a_cluster_thread(work: Callable[[Account], None], account: Account) -> None:
    threads = _threads.setdefault(account.cluster_id, threading.Semaphore(THREADS_A_CLUSTER))
    if threads.acquire(blocking=False):
        try:
            work(account)
        except TransportError as error:
            logger.debug("%s: %s", account, error)  # the pool has logged what matters
        finally:
            threads.release()
