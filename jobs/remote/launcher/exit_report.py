"""Why a task's Python exited, in its own words. The other end is startup/sitecustomize.py.

A log cannot tell an exception that ended the script from one that the script caught and printed.
"""

import os
import re
from typing import Dict

from .plan import Json

UNCAUGHT = re.compile(rb"uncaught (\w{1,100})\n")
DOWNLOAD = re.compile(r"^download (.{0,1000})\t(.{1,1000})\n", re.MULTILINE)


class ExitReport:
    def __init__(self) -> None:
        self._reports, self.task_end = os.pipe()
        os.set_blocking(self._reports, False)

    @property
    def variables(self) -> Dict[str, str]:
        return {"MUSTER_EXIT_PIPE": f"{self.task_end} {os.fstat(self.task_end).st_ino}"}

    def read(self) -> Json:
        """Once, after the task has ended. A crash or `os._exit` leaves no report."""
        try:
            report = os.read(self._reports, 4096)
        except BlockingIOError:
            report = b""
        os.close(self._reports)
        uncaught = UNCAUGHT.match(report)
        download = DOWNLOAD.search(report.decode(errors="replace"))
        return {
            **({"download": list(download.groups())} if download else {}),
            "uncaught": uncaught.group(1).decode() if uncaught else "",
            "exit_message": report == b"message\n",
        }
