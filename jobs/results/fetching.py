"""The worker's side: run a spooled request on the login node, and spool what comes back."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.db import connection as database
from pydantic import ValidationError

from jobs import transport
from jobs.models import Account
from jobs.remote import files
from jobs.results.contents import PIECE
from jobs.results.protocol import Ask, FilesReply
from jobs.results.spool import CAPACITY, PATIENCE_SECONDS, Spool
from jobs.transport import Connection, Stream, TransportError, Unreachable

LONGEST_REPLY = 4 * 1024**2
SECONDS = PATIENCE_SECONDS - 30

logger = logging.getLogger(__name__)


def begin(account_id: int, spool_name: str) -> None:
    # A download lasts as long as its reader likes, so it must not occupy one of Celery's threads.
    arguments = (account_id, Spool(spool_name))
    threading.Thread(target=_serve, args=arguments, name="results", daemon=True).start()


def _serve(account_id: int, spool: Spool) -> None:
    try:
        with suppress(FileNotFoundError), spool.claimed() as request:
            _answer(account_id, Ask.model_validate_json(request), spool)
    except (OSError, TransportError) as error:
        logger.warning("A transfer was cut off: %s", error)


def _answer(account_id: int, ask: Ask, spool: Spool) -> None:
    with ExitStack() as stack:
        try:
            reply, stream = stack.enter_context(_asked(_connect(account_id), ask))
        except TransportError as error:
            spool.write(
                FilesReply(kind="unavailable", message=str(error)).model_dump_json().encode()
            )
        else:
            spool.write(reply.model_dump_json().encode(), _pieces(stream, reply.length))


def _connect(account_id: int) -> Connection:
    try:
        return transport.connect(Account.objects.select_related("cluster").get(pk=account_id))
    finally:
        database.close()


@contextmanager
def _asked(connection: Connection, ask: Ask) -> Iterator[tuple[FilesReply, Stream]]:
    """What fits in the spool never waits for its reader, nor for other people's downloads."""
    if ask.action != "archive":
        with connection.program(files, SECONDS) as stream:
            if (reply := _reply(stream, ask)).length <= CAPACITY:
                yield reply, stream
                return
    with connection.program(files, SECONDS, transfer=True) as stream:
        yield _reply(stream, ask), stream


def _reply(stream: Stream, ask: Ask) -> FilesReply:
    stream.send(ask.model_dump_json().encode() + b"\n")
    with suppress(ValidationError):
        if (reply := FilesReply.model_validate_json(stream.read_line(LONGEST_REPLY))).answers(ask):
            return reply
    raise Unreachable("The login node's reply made no sense.")


def _pieces(stream: Stream, length: int) -> Iterator[bytes]:
    for start in range(0, length, PIECE):
        yield stream.read_exactly(min(PIECE, length - start))
