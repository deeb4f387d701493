"""Pieces about environments, for the job's form: `{% load environments %}`."""

from django import template

from jobs.clusters import build_offers
from jobs.hashing import digest_of
from portal.pages.new_job.choices import Choices

register = template.Library()


@register.inclusion_tag("clusters/build_offers.html")
def build_offers_for(choices: Choices, entry: str) -> dict[str, object]:
    cluster, version = choices.cluster, choices.version
    if not (cluster and version):
        return {}
    offers = build_offers.offers(choices.user, cluster, version, entry)
    chosen = choices.place["environment"]
    # Once one has been built, the project's other files are no longer news.
    built = [each for each in offers if each.environment]
    built.sort(key=lambda each: str(each.environment) != chosen)
    offers = built[:1] or offers
    shown = [(each.path, str(each.environment), each.is_current) for each in offers]
    key = digest_of(repr((shown, built and chosen)))[:12]
    return {"offers": offers, "built": built and built[0], "chosen": chosen, "key": key}
