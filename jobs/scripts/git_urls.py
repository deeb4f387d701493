"""Repositories' URLs. Pure, since the client uses it too."""

import re

SCHEME = re.compile(r"([A-Za-z][\w+.-]{0,30})://(.*)", re.DOTALL)
SCP_FORM = re.compile(r"(?:\w[\w.+-]{0,99}@)?(\w[\w.-]{0,252}):(?!:|//)(.+)")
# Each shows a commit at /OWNER/NAME/commit/ID.
FORGES = re.compile(r"(?:github|gitlab|gitea)\.[a-z0-9.-]+|codeberg\.org|huggingface\.co")


def without_credentials(url: str) -> str:
    """An SSH URL keeps its user's name. In any other, that name may be a token."""
    if not (found := SCHEME.fullmatch(url)):
        scp = SCP_FORM.fullmatch(url)
        # In NAME:TOKEN@host/path, with no scheme, the name passes for a host.
        return url if url.startswith("/") or (scp and "@" not in scp[2]) else ""
    scheme, rest = found.groups()
    # To the last @, since people do not escape the / or # in a password.
    login, _, place = rest.rpartition("@")
    if "/" in login and ":" not in login.partition("/")[0]:
        login, place = "", rest
    user = login.partition(":")[0] if "ssh" in scheme else ""
    return f"{scheme}://{user}{user and '@'}{re.split('[?#]', place)[0]}"


def name_in(url: str) -> str:
    return re.split("[/:]", url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]


def page_of(url: str, commit: str) -> str:
    """The commit's web page, where the host is known to have one."""
    scp = SCP_FORM.fullmatch(url)
    found = scp or re.fullmatch(r"(?:https|ssh)://(?:[\w.-]+@)?([\w.-]+)/(.+)", url)
    if not (found and commit and FORGES.fullmatch(found[1])):
        return ""
    return f"https://{found[1]}/{found[2].strip('/').removesuffix('.git')}/commit/{commit}"
