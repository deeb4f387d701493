"""Campus sign-in by OpenID Connect, as django-allauth's settings."""

from typing import Any

import environ


def providers(env: environ.Env) -> dict[str, Any]:
    if not (issuer := env.str("MUSTER_OIDC_ISSUER", "")):
        return {}
    app = {
        "provider_id": "campus",
        "name": env.str("MUSTER_OIDC_NAME", "") or "your campus account",
        "client_id": env.str("MUSTER_OIDC_CLIENT_ID"),
        "secret": env.str("MUSTER_OIDC_CLIENT_SECRET", ""),
        "settings": {
            "server_url": issuer.rstrip("/"),
            "oauth_pkce_enabled": True,
            # Some providers vouch for their addresses, but never send email_verified.
            "verified_email": env.bool("MUSTER_OIDC_TRUST_EMAIL", False),
        },
    }
    return {"openid_connect": {"APPS": [app]}}
