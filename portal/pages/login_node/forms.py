from django import forms

from portal.http.forms import Form
from portal.pages.files.picker import PathField
from portal.pages.new_job.fields import AS_TYPED


class FetchForm(Form):
    url = forms.CharField(
        label="URL",
        required=False,
        help_text="With http, https or ftp, and one a line. A password in a URL is not stored.",
        widget=forms.Textarea(
            {
                "class": "mono",
                "rows": 4,
                "placeholder": "https://example.org/set.tar.gz",
                **AS_TYPED,
            }
        ),
    )
    folder = PathField(
        "Folder",
        "It is made if it is missing.",
        **{"data-path-picker": "folder", "data-path-unchecked": ""},
    )
    name = forms.CharField(
        label="File name",
        required=False,
        widget=forms.TextInput({"placeholder": "The last part of the URL", **AS_TYPED}),
    )
    overwrite = forms.BooleanField(label="Replace a file that has this name", required=False)
    job = forms.IntegerField(required=False, min_value=1, widget=forms.HiddenInput)


class UnpackForm(Form):
    path = PathField(
        "Archive",
        "A zip, a tar archive, or one file compressed with gzip, bzip2 or xz.",
        **{"data-path-picker": "file"},
    )
    into = forms.CharField(
        label="Unpack to",
        required=False,
        help_text="A new name, or a full path. Nothing that exists is changed.",
        widget=forms.TextInput(
            {"placeholder": "The archive’s name, without its suffix", **AS_TYPED}
        ),
    )
