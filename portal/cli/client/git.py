"""The commit that the files to be sent come from."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jobs.scripts.git_urls import without_credentials
from jobs.uploads.names import is_litter
from portal.cli.client.terminal import say

SECONDS = 30
# A hook's variables would point git at another tree.
IGNORED_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def describe(root: Path, paths: Sequence[Path]) -> dict[str, Any]:
    """A jobs.scripts.git_record.GitRecord, or nothing outside a repository and without git."""
    try:
        if _git(root, "rev-parse", "--is-inside-work-tree") != "true":
            return {}
        commit = _git(root, "rev-parse", "--quiet", "--verify", "HEAD") or ""
        branch = (_git(root, "symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")
        return {
            "commit": commit,
            "branch": branch,
            "dirty": not commit or _has_changes(root, paths),
            "url": without_credentials(_remote_url(root, branch))[:1000],
            "folder": (_git(root, "rev-parse", "--show-prefix") or "").rstrip("/")[:1000],
        }
    except subprocess.TimeoutExpired:
        say(f"git took more than {SECONDS} s, so the commit is not recorded.")
    except OSError:
        pass
    return {}


def _has_changes(root: Path, paths: Sequence[Path]) -> bool:
    """To any tracked file. A file that git does not track counts only if it is being sent."""
    sent = [path.relative_to(root).as_posix() for path in paths]
    if _git(root, "status", "--porcelain", "--untracked-files=no") != "":
        return True
    others = _git(root, "ls-files", "-z", "--others", "--exclude-standard", "--", *sent) or ""
    code = [sent[0], *(name for name in sent[1:] if name.endswith(".py"))]
    is_ignored = _git(root, "ls-files", "--error-unmatch", "--", *code) is None
    names = filter(None, others.split("\0"))
    return is_ignored or any(not any(map(is_litter, name.split("/"))) for name in names)


def _remote_url(root: Path, branch: str) -> str:
    remotes = (_git(root, "remote") or "").split()
    likeliest = [_git(root, "config", f"branch.{branch}.remote"), "origin", *remotes]
    remote = next((name for name in likeliest if name in remotes), None)
    return (remote and _git(root, "config", f"remote.{remote}.url")) or ""


def _git(folder: Path, *arguments: str) -> str | None:
    """None if it fails."""
    variables = {name: text for name, text in os.environ.items() if name not in IGNORED_VARIABLES}
    done = subprocess.run(
        ["git", "--literal-pathspecs", *arguments],
        cwd=folder,
        env=variables | {"GIT_OPTIONAL_LOCKS": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=SECONDS,
    )
    return None if done.returncode else done.stdout.decode(errors="replace").removesuffix("\n")
