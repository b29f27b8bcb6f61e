"""RamseyLong from raw readings: tell the aliases apart from dozens of remembered outcomes."""

from active_env.tasks import on_raw_readings, ramsey_long_v0

TRACK = "memory"
make = on_raw_readings(ramsey_long_v0.make)
