from django.urls import URLPattern, URLResolver, include, path

from portal.pages.clusters import (
    activity,
    adding,
    builds,
    connection,
    environments,
    modules,
    operations,
    overview,
    project_builds,
    settings,
)

environment_patterns = [
    path("", environments.show, name="environment"),
    path("edit", environments.edit, name="environment_edit"),
    path("check", environments.check, name="environment_check"),
    path("publish", environments.publish, name="environment_publish"),
    path("remove", environments.remove, name="environment_remove"),
]
cluster_patterns: list[URLPattern | URLResolver] = [
    path("", overview.show, name="cluster"),
    path("connection", connection.show, name="cluster_connection"),
    path("connection/test", connection.test, name="cluster_test"),
    path("connection/connect", connection.connect, name="cluster_connect"),
    path("connection/renew", connection.renew, name="cluster_renew"),
    path("account", connection.account, name="cluster_account"),
    path("account/certificate", connection.certificate, name="cluster_certificate"),
    path("account/key", connection.new_key, name="cluster_new_key"),
    path("environments", environments.index, name="environments"),
    path("environments/new", environments.new, name="environment_new"),
    path("environments/builds/new", builds.new, name="environment_build"),
    path("environments/builds/project", project_builds.new, name="project_build"),
    path("environments/builds/<int:chore_id>", builds.show, name="build"),
    path("environments/builds/<int:chore_id>/again", builds.again, name="build_again"),
    path("environments/<int:environment_id>/", include(environment_patterns)),
    path("modules", modules.search, name="modules"),
    path("modules/load", modules.load, name="module_load"),
    path("activity", activity.show, name="cluster_activity"),
    path("activity/<int:account_id>/revoke", activity.revoke, name="cluster_revoke"),
    path("pause", settings.pause, name="cluster_pause"),
    path("settings", settings.edit, name="cluster_settings"),
    path("settings/options", settings.options, name="cluster_options"),
    path("settings/greet", settings.greet, name="cluster_greet"),
    path("settings/host-key", settings.host_key, name="cluster_host_key"),
    path("settings/delete", settings.delete, name="cluster_delete"),
]
urlpatterns = [
    path("clusters/", overview.index, name="clusters"),
    path("jobs/new/build", project_builds.leave_job_form, name="job_build"),
    path("clusters/new", adding.new, name="cluster_new"),
    path("clusters/<slug:name>/", include(cluster_patterns)),
    path("clusters/chores/<int:chore_id>", operations.show, name="chore"),
    path("clusters/chores/<int:chore_id>/answer", operations.answer, name="chore_answer"),
    path("clusters/chores/<int:chore_id>/accept", operations.accept, name="chore_accept"),
    path("clusters/chores/<int:chore_id>/stop", operations.stop, name="chore_stop"),
]
