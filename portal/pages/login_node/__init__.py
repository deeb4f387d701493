"""Work that a member has the login node do."""

from django.urls import path

from portal.pages.login_node import views

urlpatterns = [
    path("files/fetch", views.fetch_url, name="fetch_url"),
    path("files/unpack", views.unpack, name="unpack"),
    path("operations/<int:operation_id>", views.operation, name="login_node_operation"),
    path("scripts/<int:script_id>/clone-again", views.clone_again, name="script_clone_again"),
]
