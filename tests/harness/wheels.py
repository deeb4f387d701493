"""Wheels of stand-in packages, so that pip needs no network."""

from tests.uploads.samples import zipped


def wheel(name, version):
    """Its file's name, and its bytes."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"__version__ = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{info}/RECORD": "",
    }
    data = zipped({path: text.encode() for path, text in files.items()})
    return f"{name}-{version}-py3-none-any.whl", data
