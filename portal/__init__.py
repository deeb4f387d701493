"""How people reach Muster: pages, the API and the command line."""

import jobs  # noqa: F401 (it installs the hook that keeps released module paths working)
