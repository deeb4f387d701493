"""The names that TensorFlow 2 keeps only under tf.compat.v1.

tf1_names.txt is what dir() finds there, and not in tf itself, on TensorFlow 2.22: at the top, and
in train, summary, nn, image, io, data, saved_model and test.
"""

from pathlib import Path

NAMES = frozenset(Path(__file__).with_name("tf1_names.txt").read_text().split())


def old_name(dotted: str) -> str | None:
    """For tensorflow.app.flags.FLAGS, "tf.app"."""
    package, *parts = dotted.split(".")
    candidates = (".".join(parts[:depth]) for depth in (1, 2) if package == "tensorflow")
    return next((f"tf.{name}" for name in candidates if name in NAMES), None)
