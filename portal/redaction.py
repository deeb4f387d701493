"""Django logs the address of a request that fails, and some addresses are secrets."""

import logging
import re

SECRET = re.compile(r"(/link/|/join/|\bmuster_(?=[\w-]{43}))[\w-]{20,}")


class Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return SECRET.sub(r"\1[hidden]", super().format(record))
