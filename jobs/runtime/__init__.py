"""How a portal's processes work together: Celery messages, worker slots, locks and pub/sub."""
