from django.urls import include, path

from portal.api.root import api

urlpatterns = [
    path("api/v1/", api.urls),
    path("", include("portal.accounts.urls")),
    path("", include("portal.pages.scripts")),
]
