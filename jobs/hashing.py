"""Of a secret that lets someone in, only a hash is kept."""

import hashlib


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
