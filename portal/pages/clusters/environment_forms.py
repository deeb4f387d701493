from typing import Any, NamedTuple

from django import forms
from django.http import QueryDict

from jobs.clusters import conda_files, input_parsing
from portal.http.forms import Form
from portal.pages.clusters.fields import PastedField

# A list with hashes is long.
MAX_LIST = 500_000


class Way(NamedTuple):
    """A usual way to get TensorFlow. It only suggests what to type."""

    label: str
    setup: str
    python: str = "python"


WAYS = {
    "modules": Way("Modules", "module load tensorflow", "python3"),
    "conda": Way("Conda", "module load anaconda\nconda activate tf"),
    "virtualenv": Way("Virtualenv", "source ~/venvs/tf/bin/activate"),
    "apptainer": Way("Apptainer", "module load apptainer", "python3"),
}


def _program(text: str) -> str:
    if not text.isprintable() or text.startswith("-") or "$" in text:
        raise ValueError("Write one name or one full path. Variables are not expanded here.")
    return text


class RecipeForm(Form):
    name = PastedField(str, "Name", "tf", max_length=60)
    published = forms.BooleanField(
        label="Publish it to everyone on this cluster",
        help_text="Its set-up lines will run in each person's own account.",
        required=False,
    )
    setup = PastedField(
        input_parsing.tidy_setup,
        "Set-up lines",
        rows=5,
        required=False,
        help_text="What you type on the cluster before running Python. Every node runs them.",
    )
    shell = forms.ChoiceField(
        label="They are written for", choices=[("bash", "bash"), ("csh", "csh or tcsh")]
    )
    python = PastedField(_program, "Python", initial="python3", help_text="A name or a full path.")
    legacy_keras = forms.BooleanField(
        label="Use legacy Keras",
        help_text="From TensorFlow 2.16, model.fit on several workers needs this, and tf-keras.",
        required=False,
    )

    def __init__(
        self, data: QueryDict | None, initial: dict[str, Any], is_new: bool, may_publish: bool
    ) -> None:
        super().__init__(data, initial=initial)
        if not (is_new and may_publish):
            del self.fields["published"]
        if not is_new:
            del self.fields["name"]

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.get("shell") == "bash" and input_parsing.is_csh(data.get("setup", "")):
            self.add_error("shell", "These lines are written for csh. Choose it here.")
        return data

    def recipe(self, *more: str) -> dict[str, Any]:
        names = ("shell", "setup", "python", "legacy_keras", *more)
        return {name: self.cleaned_data[name] for name in names if name in self.fields}


class EnvironmentForm(RecipeForm):
    image = PastedField(
        _program,
        "Apptainer image",
        "/apps/images/tensorflow.sif",
        required=False,
        help_text="If this is set, Python runs inside it.",
    )


class BuildForm(RecipeForm):
    packages = PastedField(
        input_parsing.read_packages,
        "Packages",
        rows=6,
        max_length=MAX_LIST,
        initial="tensorflow[and-cuda]\ntf-keras",
        help_text="As in requirements.txt, or paste a pip install command.",
    )
    inherit = forms.BooleanField(
        label="Keep the packages that this Python already has",
        help_text="Only what is missing is installed, and the original is left as it is.",
        required=False,
    )
    folder = PastedField(
        input_parsing.read_folder,
        "Build it in",
        help_text="TensorFlow with CUDA takes several GB. The nodes must share this folder.",
    )

    def __init__(
        self, data: QueryDict | None, initial: dict[str, Any], is_new: bool, may_publish: bool
    ) -> None:
        super().__init__(data, initial, is_new, may_publish)
        lines = str(self["packages"].value() or "").count("\n") + 2
        self.fields["packages"].widget.attrs["rows"] = min(max(lines, 6), 14)
        self.fields["setup"].widget.attrs.update(placeholder="module load python", rows=2)

    def contents(self) -> dict[str, Any]:
        """The fields of an Order that say what to install."""
        return {name: self.cleaned_data[name] for name in ("packages", "inherit")}


class CondaBuildForm(BuildForm):
    packages = PastedField(
        lambda text: conda_files.read_buildable(input_parsing.tidy_quotes(text)),
        "environment.yml",
        rows=6,
        max_length=MAX_LIST,
        initial="channels:\n- conda-forge\ndependencies:\n- python=3.11\n- tensorflow",
        help_text="It may ask for any Python from 3.6 on. Its name and prefix are not used.",
    )

    def __init__(
        self, data: QueryDict | None, initial: dict[str, Any], is_new: bool, may_publish: bool
    ) -> None:
        super().__init__(data, initial, is_new, may_publish)
        del self.fields["inherit"], self.fields["python"]
        self.fields["setup"].widget.attrs["placeholder"] = "module load miniforge"
        self.fields[
            "setup"
        ].help_text = "They must give conda, mamba or micromamba. Jobs run them too."

    def contents(self) -> dict[str, Any]:
        conda = self.cleaned_data["packages"]
        return {"conda": conda, "packages": conda.pip}
