"""Ramsey from raw readings: remember the outcomes at every waiting time."""

from active_env.tasks import on_raw_readings, ramsey_v0

TRACK = "memory"
make = on_raw_readings(ramsey_v0.make)
