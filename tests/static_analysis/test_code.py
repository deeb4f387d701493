import pytest

from jobs.static_analysis.code import Code, Spelling, program_of

SPELLING = Spelling({"np": "numpy"}, prefixes=("numpy.",), preferred=("legacy",))


@pytest.mark.parametrize(
    ("text", "plainly", "as_it_is_spelt"),
    [
        ("from numpy import zeros as z\nz()", "numpy.zeros", "numpy.zeros"),
        ("np.zeros()", "np.zeros", "numpy.zeros"),
        ("import numpy\nr = numpy.random\nr.seed()", "r.seed", "numpy.random.seed"),
        ("import a.legacy as n\nimport a as n\nn.f()", "a.f", "a.legacy.f"),
    ],
)
def test_a_call_is_named_with_its_imports_undone(text, plainly, as_it_is_spelt):
    assert [name for name, _ in Code("a.py", text).calls] == [plainly]
    assert [name for name, _ in Code("a.py", text, [SPELLING]).calls] == [as_it_is_spelt]


def test_a_program_is_its_entry_and_all_that_it_imports_from_the_project():
    sources = {"a.py": "import os, p.b", "p/b.py": "from . import c", "p/c.py": "", "d.py": ""}
    assert [code.path for code in program_of("a.py", sources)] == ["a.py", "p/b.py", "p/c.py"]
