"""The Files page: a member's own folders on a cluster, and the picker for path boxes."""

from django.urls import path

from portal.pages.files import actions, browsing, datasets, picker

urlpatterns = [
    path("files/", browsing.page, name="files"),
    path("files/contents/", browsing.contents, name="files_contents"),
    path("files/picker/", picker.choices, name="path_picker"),
    path("files/check/", picker.check, name="path_check"),
    path("files/<slug:name>/places/", browsing.places, name="files_places"),
    path("files/<slug:name>/download/", actions.download, name="files_download"),
    path("files/<slug:name>/new-folder/", actions.make_folder, name="files_make_folder"),
    path("files/<slug:name>/rename/", actions.rename, name="files_rename"),
    path("files/<slug:name>/delete/", actions.delete, name="files_delete"),
    path("files/<slug:name>/datasets/new/", datasets.add, name="dataset_add"),
    path("labs/<slug:name>/datasets/<int:dataset_id>/", datasets.edit, name="dataset_edit"),
    path(
        "labs/<slug:name>/datasets/<int:dataset_id>/remove/", datasets.remove, name="dataset_remove"
    ),
]
