from ninja import NinjaAPI

from portal.api import errors
from portal.api.auth import Session, Token
from portal.api.parsing import TextOnly

ROUTERS: list[str] = [
    # One module a line.
    "clusters",
    "jobs",
    "labs",
    "limits",
    "history",
    "admin_actions",
    "results",
    "metrics",
    "scripts",
    "sweeps",
    "stream",
    "usage",
]

api = NinjaAPI(
    title="Muster", version="1", auth=[Token(), Session()], parser=TextOnly(), docs_url=None
)
errors.install(api)
for module in ROUTERS:
    api.add_router("", f"portal.api.{module}.router")
