import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.planning import values

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.mark.parametrize(
    ("minutes", "spellings"),
    [
        (90, ["90", "90m", "90 min", "1h30", "1h 30m", "1.5h", "1,5 h", "1:30:00", "0-1:30"]),
        (90, ["1 hour and 30 minutes", " 90\u00a0Minutes ", "９０m", "5400s"]),
        (1440, ["1-00:00:00", "1-0", "1–00:00:00", "1d", "24:00:00", "1:00:00:00", "1 day"]),
        (1, ["00:00:10", "1s"]),
    ],
)
def test_a_time_is_read_however_it_is_spelled(minutes, spellings):
    assert {values.parse_minutes(text) for text in spellings} == {minutes}


@pytest.mark.parametrize("text", ["", "0", "soon", "-5", "2 months", "1 30", "1e9", "9" * 5000])
def test_what_is_not_a_time_is_refused_with_examples(text):
    with pytest.raises(ValueError, match="such as 90m"):
        values.parse_minutes(text)


def test_ambiguous_values_are_never_guessed():
    with pytest.raises(ValueError, match="1h30m or 1m30s"):
        values.parse_minutes("1:30")
    with pytest.raises(ValueError, match="16G or 16M"):
        values.parse_megabytes("16")
    with pytest.raises(ValueError, match=r"16000 or 16\.000"):
        values.parse_megabytes("16,000 MB")


@pytest.mark.parametrize("text", ["16G", "16 GB", "16gb", "16\u00a0GiB", "16384M", "16.0g"])
def test_memory_is_read_however_it_is_spelled(text):
    assert values.parse_megabytes(text) == 16384


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ('--tag "a b; $(id)" #1 *.csv', ["--tag", "a b; $(id)", "#1", "*.csv"]),
        ("--tag “a b” --name=‘c d’", ["--tag", "a b", "--name=c d"]),
        ("--tag “a b\" --note it’s 'say “hi”'", ["--tag", "a b", "--note", "it’s", "say “hi”"]),
        ("—epochs\u00a05 –v –lr −0.5 1–5", ["--epochs", "5", "-v", "--lr", "-0.5", "1–5"]),
        ("--a 1 \\\r\n  --b 2 \\ \n --c\n3", ["--a", "1", "--b", "2", "--c", "3"]),
        (r'"" a\ b "say \"hi\" \n"', ["", "a b", r'say "hi" \n']),
    ],
)
def test_arguments_split_as_their_author_meant(text, arguments):
    assert values.split_arguments(text) == arguments


def test_an_open_quote_is_pointed_out():
    with pytest.raises(ValueError, match='starts at "a b is never closed'):
        values.split_arguments('--tag "a b')


def test_variables_are_read_from_shell_lines_too():
    text = 'SEED=1\r\n\n# note\nexport TAG = "a b"\nsetenv DIR /x\nJSON={"a": 1}\nEMPTY='
    expected = {"SEED": "1", "TAG": "a b", "DIR": "/x", "JSON": '{"a": 1}', "EMPTY": ""}
    assert values.parse_variables(text) == expected
    with pytest.raises(ValueError, match="Line 2"):
        values.parse_variables("A=1\nnonsense")


@quick
@given(st.lists(st.text("ab '\"\\$“”‘’–-=\u00a0")), st.integers(1, 10**6))
def test_what_a_form_shows_is_read_back_unchanged(words, count):
    variables = {f"V{index}": word for index, word in enumerate(words)}
    assert values.split_arguments(values.format_arguments(words)) == words
    assert values.parse_variables(values.format_variables(variables)) == variables
    assert values.parse_minutes(values.format_minutes(count)) == count
    assert values.parse_megabytes(values.format_megabytes(count)) == count
