"""Checks out one commit on the login node, and sends its files back as a tar.gz.

jobs/remote/operation.py runs it. Nothing stays on the cluster.
"""

import base64
import os
import re
import shutil
import tarfile
import time
from contextlib import suppress
from typing import Dict, Iterator, List, Optional, Tuple

from jobs.remote.operation import Failed, Json, Progress, call, say, scratch_folder, tell

PIECE = 96 * 1024
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
QUIET = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "120",
}
SETTINGS = ("core.hooksPath=/dev/null", "core.autocrlf=false", "advice.detachedHead=false")
# By variables, since everyone on the node can read a process's arguments.
GIVEN_LOGIN = (
    'credential.helper=!f() { printf "username=%s\\npassword=%s\\n" '
    '"$MUSTER_GIT_USER" "$MUSTER_GIT_PASSWORD"; }; f'
)
SIGN_IN = (
    "A private repository needs a login that asks nothing: an SSH key of your account on the "
    "cluster, a credential helper there, or a token in the URL, as https://NAME:TOKEN@host/path."
)
# What git or ssh says, and what that means.
CAUSES = [
    (
        "dubious ownership|unsafe repository",
        "That repository is someone else's, and git reads it only once you say that you trust it.",
        "Use the URL that it is pushed to, or add the safe.directory that git names to "
        "~/.gitconfig on the cluster.",
    ),
    (
        "Host key verification failed",
        "Your account on the cluster does not know that host's SSH key.",
        "Use the repository's https URL, or add the host to ~/.ssh/known_hosts there.",
    ),
    (
        "could not read (Username|Password)|Authentication failed|Permission denied [(]"
        "|error: 40[13]",
        "The repository does not exist, or refused your login.",
        SIGN_IN,
    ),
    (
        "not found|does not (appear to be a git repo|exist)|not valid: is this a git",
        "There is no repository at that URL.",
        f"Check the URL. {SIGN_IN}",
    ),
    ("transport '.{1,20}' not allowed", "It needs a transport that Muster does not allow.", ""),
    (
        "resolve (host|proxy)|(Failed|unable) to connect|refused|timed out|unreachable|CONNECT",
        "The login node cannot reach that host.",
        "Check the URL. If the site has a proxy, use an https URL, and export https_proxy in your "
        "login profile.",
    ),
    ("certificate", "The server's certificate cannot be verified.", "Check the URL."),
    (
        "No space left|quota exceeded",
        "The login node's temporary folder is full.",
        "Export TMPDIR in your login profile, as a folder with more room.",
    ),
]


class TooLarge(Failed):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"The repository is too large: {what}.",
            "Name the folder of it that holds the code, and keep data on the cluster.",
        )


class Clone:
    """In the working folder."""

    def __init__(self, request: Json) -> None:
        self.url, self.max_bytes = request["url"], request["max_clone_bytes"]
        self.settings = list(SETTINGS)
        self._measure_at = 0.0
        self._never_prompt()
        # Only a repository on this disk may have submodules on it.
        local = ":file" if self.url.startswith("/") else ""
        os.environ["GIT_ALLOW_PROTOCOL"] = f"http:https:ssh:git{local}"
        self.git("init", "--quiet", "--template=")
        self.git("config", "remote.origin.url", self.url)
        if request["login"]:
            self._use_login(*request["login"])

    def git(self, *arguments: str) -> str:
        status, output, errors = self._call(*arguments)
        if status:
            for pattern, cause, fix in CAUSES:
                if re.search(pattern, errors):
                    raise Failed(cause, fix, errors)
            raise Failed(f"git {arguments[0]} failed.", "Its own words say why.", errors)
        return output

    def check_out(self, ref: str) -> Tuple[str, str]:
        """Return the commit, and the branch if the ref is one."""
        name, branch = self._look_up(ref)
        if not name and ref.startswith("origin/"):
            name, branch = self._look_up(ref[len("origin/") :])
        if name:
            self._fetch(name)
            commit = self._commit_of("FETCH_HEAD")
        elif re.fullmatch("[0-9a-fA-F]{4,40}", ref):
            commit = self._find_commit(ref)
        else:
            commit = None
        if not (commit or ref):
            raise Failed("The repository has no commit on its default branch.", "Name a branch.")
        if not commit:
            raise Failed(f"The repository has no branch, tag or commit {ref}.", "Is it pushed?")
        self.git("checkout", "--quiet", commit, "--")
        return commit, branch

    def add_submodules(self, folder: str) -> List[str]:
        """Return notes on those that are missing."""
        entries = self.git("ls-files", "--stage", "-z").split("\0")
        paths = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000 ")]
        notes = []
        for path in paths:
            if not folder or _is_in(path, folder) or _is_in(folder, path):
                say(f"Fetching the submodule {path}")
                status, _, errors = self._call(
                    "submodule", "--quiet", "update", "--init", "--recursive", "--", path
                )
                if status:
                    say(errors.strip())
                    notes.append(f"The submodule {path} could not be fetched, and is incomplete.")
        return notes

    def _look_up(self, ref: str) -> Tuple[str, str]:
        """Its full name, if the repository has one. As in git, a tag wins over a branch."""
        wanted = [f"refs/tags/{ref}", f"refs/heads/{ref}", ref, f"refs/{ref}"] if ref else ["HEAD"]
        # Git before 2.8 has no --symref.
        has_symref = "symref" in "".join(self._call("ls-remote", "--no-such-option")[1:])
        listing = self.git("ls-remote", *(["--symref"] if has_symref else []), "origin", *wanted)
        pairs = [line.split("\t") for line in listing.splitlines() if line.count("\t") == 1]
        known = {name for target, name in pairs if not target.startswith("ref: ")}
        links: Dict[str, str] = {name: to[5:] for to, name in pairs if to.startswith("ref: ")}
        name = next((each for each in wanted if each in known), "")
        full = links.get(name, name)
        return name, full[len("refs/heads/") :] if full.startswith("refs/heads/") else ""

    def _fetch(self, name: str) -> None:
        # A plain web server cannot send a shallow copy.
        if self._call("fetch", "--quiet", "--depth=1", "origin", name)[0]:
            self.git("fetch", "--quiet", "origin", name)

    def _find_commit(self, ref: str) -> Optional[str]:
        if len(ref) < 40 or self._call("fetch", "--quiet", "--depth=1", "origin", ref)[0]:
            say("Looking for the commit in the history.")
            everything = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
            self.git("fetch", "--quiet", "origin", *everything)
        return self._commit_of(ref)

    def _commit_of(self, name: str) -> Optional[str]:
        return self._call("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")[1].strip()

    def _never_prompt(self) -> None:
        for name in ("DISPLAY", "SSH_ASKPASS", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
            os.environ.pop(name, None)
        os.environ.update(QUIET)
        ssh = os.environ.get("GIT_SSH_COMMAND") or self._call("config", "core.sshCommand")[1]
        if ssh or "GIT_SSH" not in os.environ:
            options = "-o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=40"
            os.environ["GIT_SSH_COMMAND"] = f"{ssh.strip() or 'ssh'} {options}"

    def _use_login(self, user: str, password: str) -> None:
        """For this host alone. A password is kept from helpers that would store it."""
        os.environ.update(MUSTER_GIT_USER=user, MUSTER_GIT_PASSWORD=password)
        host = "/".join(self.url.split("/")[:3])
        helpers = ["credential.helper=", GIVEN_LOGIN] if password else [GIVEN_LOGIN]
        self.settings += [each.replace("credential.", f"credential.{host}.", 1) for each in helpers]

    def _call(self, *arguments: str) -> Tuple[int, str, str]:
        settings = [word for setting in self.settings for word in ("-c", setting)]
        return call(["git", *settings, *arguments], tick=self._measure)

    def _measure(self) -> None:
        began = time.monotonic()
        if began > self._measure_at:
            size = 0
            for path in _paths_in(".", skipped=""):
                with suppress(OSError):
                    size += os.lstat(path).st_size
            Progress.count(size, None)
            if size > self.max_bytes:
                raise TooLarge(f"its clone passed {self.max_bytes // 1024**2:,} MB")
            self._measure_at = began + max(1, 10 * (time.monotonic() - began))


def _paths_in(top: str, skipped: str = ".git") -> Iterator[str]:
    for parent, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name != skipped)
        yield from (os.path.join(parent, name) for name in (*folders, *files) if name != skipped)


def _is_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def remove_outward_links(top: str) -> List[str]:
    """An upload is refused for one, but a commit is not the member's to change."""
    removed = []
    for link in list(filter(os.path.islink, _paths_in(top))):
        target = os.readlink(link)
        place = os.path.normpath(os.path.join(os.path.dirname(link), target))
        if os.path.isabs(target) or not _is_in(place, top):
            os.unlink(link)
            removed.append(os.path.relpath(link, top))
    return removed


def _is_lfs_pointer(path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path) or os.path.getsize(path) > 1024:
        return False
    with open(path, "rb") as file:
        return file.read().startswith(LFS_POINTER)


def send(top: str, name: str, packed: str, max_bytes: int) -> List[str]:
    """Return the files that stand for others in Git LFS."""
    pointers = []
    with open(packed, "w+b") as file:
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
            for path in _paths_in(top):
                archive.add(path, f"{name}/{os.path.relpath(path, top)}", recursive=False)
                pointers += [os.path.relpath(path, top)] if _is_lfs_pointer(path) else []
                if file.tell() > max_bytes:
                    raise TooLarge(f"an upload can be {max_bytes // 1024**2:,} MB")
        file.seek(0)
        for piece in iter(lambda: file.read(PIECE), b""):
            tell(data=base64.b64encode(piece).decode())
    return pointers


def run(request: Json) -> Json:
    if not shutil.which("git"):
        raise Failed("The login node has no git.", "Load its module in your login profile.")
    ref, folder = request["ref"], request["folder"]
    with scratch_folder() as scratch:
        os.mkdir(f"{scratch}/clone")
        os.chdir(f"{scratch}/clone")
        say(f"Fetching {ref or 'the default branch'} from {request['url']}")
        clone = Clone(request)
        commit, branch = clone.check_out(ref)
        say(f"Checked out {commit}.")
        notes = clone.add_submodules(folder)
        top = os.path.normpath(os.path.join(os.getcwd(), folder))
        if not os.path.isdir(top) or os.path.realpath(top) != top:
            raise Failed(f"That commit has no folder {folder}.", "Check the folder's name.")
        links = remove_outward_links(top)
        pointers = send(top, request["name"], f"{scratch}/packed", request["max_bytes"])
    missing = {"notes": notes[:10], "lfs": pointers[:1000], "links": links[:1000]}
    return {"commit": commit, "branch": branch, **missing}
