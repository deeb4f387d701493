"""The data folder, and the secrets that are generated in it on first use."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def default_folder(name: str = "muster") -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", name)


def folder() -> Path:
    path = Path(os.environ.get("MUSTER_DATA") or default_folder()).expanduser().resolve()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def new_secret() -> str:
    """32 random bytes, in the form that Fernet wants."""
    return f"{secrets.token_urlsafe(32)}="


def secret_file(name: str, parts: int = 1) -> Path:
    path = folder() / "secrets" / name
    if not path.exists():
        path.parent.mkdir(mode=0o700, exist_ok=True)
        # Web and worker may start together. A link is whole or absent, and the first one wins.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write("".join(new_secret() for _ in range(parts)))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path


def fernet_keys(text: str) -> list[str]:
    keys = text.replace(",", " ").split()
    if not all(re.fullmatch("[A-Za-z0-9+/_-]{43}=", key) for key in keys):
        raise SystemExit("Make each of MUSTER_ENCRYPTION_KEYS with `openssl rand -base64 32`.")
    return keys


def last_address() -> str:
    """Where the portal last listened, for links when MUSTER_URL is not set."""
    with suppress(OSError):
        return (folder() / "address").read_text().strip()
    return ""


def remember_address(url: str) -> None:
    (folder() / "address").write_text(url)
