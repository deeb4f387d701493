"""Site files, written from Python values."""

import json


def toml(**tables):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{value(k)} = {value(v)}" for k, v in item.items()) + "}"
        if isinstance(item, list | tuple):
            return "[" + ", ".join(map(value, item)) + "]"
        return json.dumps(item, ensure_ascii=False)

    return "".join(f"{name} = {value(table)}\n" for name, table in tables.items())
