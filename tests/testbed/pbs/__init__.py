"""Stand-ins for Torque 6.1 and OpenPBS 23.06, which no distribution packages.

They follow the recorded behaviour in tests/captures, for the commands and options that Muster uses.
"""
