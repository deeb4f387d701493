"""What the login node could fetch for a task that failed to download it."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from jobs.diagnosis.case import Case, Diagnosis
from jobs.frameworks import FRAMEWORKS

CAUSES = ("no-internet", "host-unknown", "certificate")
# As torch.hub, torchvision and others announce one.
ANNOUNCED = r'Downloading:? "?((?:https?|ftp)://[^\s"]{1,1000})"? to (\S.{0,1000})'
# MNIST and its kin are four files, and a script fails at the first that is missing.
IDX_FILES = [
    f"{part}-{kind}-ubyte.gz"
    for part in ("train", "t10k")
    for kind in ("images-idx3", "labels-idx1")
]
# Each node has its own.
NODE_LOCAL = ("/tmp/", "/var/tmp/", "/dev/shm/")


@dataclass(frozen=True)
class Offer:
    urls: list[str]
    # Empty if it is not known, or if the next job would not look there.
    folder: str
    # Empty for several files, which keep their own.
    name: str

    @property
    def fix(self) -> str:
        opening = "Many compute nodes cannot reach the internet. “Fetch a URL” downloads"
        what = "it" if len(self.urls) == 1 else f"the {len(self.urls)} files"
        if not self.folder:
            then = "Link that folder in as data, and have the script read from there."
            return f"{opening} {what} on the login node, to a folder of yours. {then}"
        place = posixpath.join(self.folder, self.name)
        then = "where the script looks first. Then run the job again."
        return f"{opening} {what} on the login node to {place}, {then}"


def offer_for(
    case: Case, diagnosis: Diagnosis, token: str, home: str, reported: Sequence[str] = ()
) -> Offer | None:
    """`reported` is the URL and the path as the task's own Python gave them, if it could."""
    if diagnosis.cause not in CAUSES or diagnosis.task not in case.task_names:
        return None
    logged = _in_the_log(case, diagnosis.task or "")
    url, path = reported if len(reported) == 2 else ("", "")
    url, path = url or logged[0], path or logged[1]
    # Some libraries download to a temporary name, and rename the file afterwards.
    path = re.sub(r"\.part_\w+$", "", path)
    if not re.match("(https?|ftp)://[^/@]+/", url):
        return None
    folder, name = posixpath.split(path)
    is_local = path.startswith(NODE_LOCAL) and not (home and path.startswith(f"{home}/"))
    is_the_jobs_own = f"/{token}/" in path
    if is_local or is_the_jobs_own or not path.startswith(("/", "~/")):
        folder = ""
    base, _, last = url.rpartition("/")
    if last in IDX_FILES and name in (last, ""):
        return Offer([f"{base}/{each}" for each in IDX_FILES], folder, "")
    return Offer([url], folder, name)


def _in_the_log(case: Case, task: str) -> tuple[str, str]:
    if exception := case.exception_of(task):
        text = "\n".join([*(frame[0] for frame in exception.frames), *exception.message[:1]])
        for framework in FRAMEWORKS:
            with suppress(ValueError):
                if found := framework.failed_download(text):
                    return found
    last = case.log(task).find(ANNOUNCED)[-1:]
    announced = re.search(ANNOUNCED, last[0]) if last else None
    # One that went well may be followed by another, which is not announced.
    is_the_cause = exception and any("download" in frame[0] for frame in exception.frames)
    return (announced[1], announced[2].strip()) if announced and is_the_cause else ("", "")
