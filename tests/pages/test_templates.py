"""djLint spreads a tag's attributes, but leaves a long line of text or template tags as it is."""

from pathlib import Path

TEMPLATES = Path(__file__).parents[2] / "templates"
MAX_LINE_LENGTH = 120


def test_no_template_line_is_too_long_to_read():
    templates = sorted(TEMPLATES.rglob("*.html"))
    too_long = [
        f"{path.relative_to(TEMPLATES)}:{number}"
        for path in templates
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1)
        if len(line) > MAX_LINE_LENGTH
    ]
    assert templates
    assert not too_long
