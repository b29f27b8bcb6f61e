"""Repair from raw readings: remember what each check has said."""

from active_env.tasks import on_raw_readings, repair_v0

TRACK = "memory"
make = on_raw_readings(repair_v0.make)
