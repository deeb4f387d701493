import re


def read_id(text: object) -> int:
    """A number from an address or a form. Anything else is 0, which is no row's id."""
    return int(str(text)) if re.fullmatch("[0-9]{1,18}", str(text)) else 0
