"""jobs.uploads.code as it was released, when it always knew TensorFlow's spelling."""

from collections.abc import Mapping

from jobs.frameworks.tensorflow import TensorFlow
from jobs.static_analysis import code
from jobs.static_analysis.code import MOST_FILES, MOST_TEXT, Use, string_in

__all__ = ["CUSTOMARY", "MOST_FILES", "MOST_TEXT", "Code", "Use", "program_of", "string_in"]

CUSTOMARY = TensorFlow.spelling.customary


class Code(code.Code):
    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text, [TensorFlow.spelling])


def program_of(entry: str, sources: Mapping[str, str]) -> list[Code]:
    return [Code(each.path, each.text) for each in code.program_of(entry, sources)]
