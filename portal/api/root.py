from ninja import NinjaAPI, Swagger

from portal.api import errors
from portal.api.auth import Session, Token
from portal.api.parsing import TextOnly

DESCRIPTION = """\
Upload scripts, run them as jobs on your lab's clusters, and fetch their logs and results.

Make a token on [your account page](/account#tokens), and send it as `Authorization: Bearer TOKEN`.
**Try it out** sends real requests: with the token that you give under **Authorize**, or else as
whoever is signed in to this browser. A refusal has the shape `{"errors": [{"field", "message"}]}`.
"""

# The headings of the docs page, in order.
TAGS: dict[str, str] = {
    "Scripts": "Upload code and keep its versions.",
    "Jobs": "Submit, follow, cancel and resume jobs.",
    "Sweeps": "Run one script over many values of its arguments.",
    "Logs and results": "A job's output, metrics and files.",
    "Clusters": "Where jobs can run.",
    "Labs": "Labs, their members and invitations.",
    "Quotas": "Limits, boosts and requests for more.",
    "Usage and history": "A lab's usage, ledger and audit log, and your notices.",
    "Admin actions": "Hold, release, move up, give up on and refund jobs.",
}

ROUTERS: dict[str, str] = {
    # One module a line, with its tag.
    "clusters": "Clusters",
    "jobs": "Jobs",
    "labs": "Labs",
    "limits": "Quotas",
    "history": "Usage and history",
    "admin_actions": "Admin actions",
    "results": "Logs and results",
    "metrics": "Logs and results",
    "scripts": "Scripts",
    "sweeps": "Sweeps",
    "stream": "Logs and results",
    "usage": "Usage and history",
}


class DocsPage(Swagger):
    template = "api/docs.html"


api = NinjaAPI(
    title="Muster",
    version="1",
    description=DESCRIPTION,
    auth=[Token(), Session()],
    parser=TextOnly(),
    docs=DocsPage(settings={"validatorUrl": None}),
    openapi_extra={"tags": [{"name": name, "description": text} for name, text in TAGS.items()]},
)
errors.install(api)
for module, tag in ROUTERS.items():
    api.add_router("", f"portal.api.{module}.router", tags=[tag])
