"""Keeps secret addresses, such as sign-in links, out of the log of failed requests."""

import logging
import re

SECRET = re.compile(r"(/link/|/join/|\bmuster_(?=[\w-]{43}))[\w-]{20,}")


class Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return SECRET.sub(r"\1[hidden]", super().format(record))
