"""What Muster does: plans, submits, watches and charges jobs. No HTTP here."""
