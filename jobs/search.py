"""Finding jobs by their names, tags and notes.

Names have a trigram index, so that a search for a rare word need not read them all.
Django's migrations cannot describe it for both databases, and a database may lack what it needs.
It is only a short cut: without it, a search finds the same jobs.
"""

import logging
import re
from collections.abc import Sequence
from typing import Any

from django.db import DatabaseError, connection, transaction
from django.db.models import Q, QuerySet

from jobs.models import Job, Tag
from jobs.models.lookups import spellings

# With more matches than this, reading from the newest job back soon fills a page.
RARE = 500
SHORTEST_WORD = 3
MAX_TERMS = 10
# Latin without i, and the modern Greek and Cyrillic alphabets.
FOLDED_BY_FTS5 = re.compile("[a-hj-zA-HJ-ZÀ-įĲ-žΆ-ώЀ-џ]")

ADD = "INSERT INTO job_names(rowid, name) VALUES (new.id, new.name);"
REMOVE = "INSERT INTO job_names(job_names, rowid, name) VALUES ('delete', old.id, old.name);"
STATEMENTS = {
    "postgresql": [
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        "CREATE INDEX job_names ON jobs_job USING gin (upper(name) gin_trgm_ops)",
    ],
    "sqlite": [
        "CREATE VIRTUAL TABLE IF NOT EXISTS job_names"
        " USING fts5(name, content=jobs_job, content_rowid=id, tokenize=trigram)",
        f"CREATE TRIGGER job_named AFTER INSERT ON jobs_job BEGIN {ADD} END",
        f"CREATE TRIGGER job_renamed AFTER UPDATE OF name ON jobs_job BEGIN {REMOVE} {ADD} END",
        f"CREATE TRIGGER job_deleted AFTER DELETE ON jobs_job BEGIN {REMOVE} END",
        "INSERT INTO job_names(job_names) VALUES ('rebuild')",
    ],
}
# A migration that remakes the table in SQLite drops its triggers.
EXISTS = {
    "postgresql": "SELECT 1 FROM pg_indexes WHERE indexname = 'job_names'",
    "sqlite": "SELECT 1 FROM sqlite_master WHERE name = 'job_named'",
}

logger = logging.getLogger(__name__)


def build(**_: Any) -> None:
    """After each migration, unless it is there."""
    try:
        if not _exists():
            with transaction.atomic(), connection.cursor() as cursor:
                for statement in STATEMENTS[connection.vendor]:
                    cursor.execute(statement)
    except DatabaseError as error:
        logger.warning("Searches of jobs will read every name, for want of an index: %s", error)


def holding(words: Sequence[str]) -> Q:
    return Q(*(Q(name__caseless_contains=word) for word in words))


def tagged(names: Sequence[str]) -> Q:
    """With every one of these tags, in any case."""
    tidy = (" ".join(name.split()) for name in names[:MAX_TERMS])
    return Q(*(_with_a_tag(name__caseless_exact=name) for name in tidy if name))


def mentioning(words: Sequence[str]) -> Q:
    """With each word in its name, its note or one of its tags."""
    words = words[:MAX_TERMS]
    in_name = holding(words)
    if (few := candidates(words)) is not None:
        in_name &= Q(pk__in=few)
    elsewhere = [_with_a_tag(name__caseless_contains=word) | _noted(word) for word in words]
    anywhere = Q(*(holding([word]) | other for word, other in zip(words, elsewhere, strict=True)))
    labelled = Job.objects.filter(anywhere, pk__in=_labelled_with_any(words))
    ids = list(labelled.values_list("pk", flat=True)[: RARE + 1]) if words else []
    return in_name | Q(pk__in=ids) if len(ids) <= RARE else anywhere


def _labelled_with_any(words: Sequence[str]) -> QuerySet[Any]:
    """As a union. Given an OR of the two, PostgreSQL reads every job."""

    def holds_one(field: str) -> Q:
        return Q(*((f"{field}__caseless_contains", word) for word in words), _connector=Q.OR)

    tags = Tag.objects.filter(holds_one("name")).order_by().values("job")
    notes = Job.objects.exclude(note="").filter(holds_one("note")).order_by().values("pk")
    return tags.union(notes, all=True)


def _with_a_tag(**lookup: str) -> Q:
    return Q(pk__in=Tag.objects.filter(**lookup).values("job"))


def _noted(word: str) -> Q:
    return Q(pk__in=Job.objects.exclude(note="").filter(note__caseless_contains=word).values("pk"))


def candidates(words: Sequence[str]) -> list[int] | None:
    """The ids of all jobs whose names may hold these words, if the index shows them to be few."""
    if not (words := [word for word in words if _is_indexed(word)]) or not _exists():
        return None
    if connection.vendor == "sqlite":
        phrases = " AND ".join(f"({' OR '.join(map(_phrase, spellings(word)))})" for word in words)
        ids = _column("SELECT rowid FROM job_names(%s) LIMIT %s", phrases, RARE + 1)
    else:
        ids = list(Job.objects.filter(holding(words)).values_list("pk", flat=True)[: RARE + 1])
    return ids if len(ids) <= RARE else None


def _is_indexed(word: str) -> bool:
    if min(map(len, spellings(word))) < SHORTEST_WORD:
        return False
    return connection.vendor != "sqlite" or word.isascii() or all(map(_fts5_folds, word))


def _fts5_folds(letter: str) -> bool:
    """Its table of cases is from 2012, and keeps Turkish's dotted and dotless i apart."""
    return letter.lower() == letter.upper() or bool(FOLDED_BY_FTS5.match(letter))


def _phrase(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))


def _exists() -> bool:
    return bool(_column(EXISTS[connection.vendor]))


def _column(query: str, *parameters: str | int) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return [value for (value,) in cursor.fetchall()]
