"""ExpErlang from raw readings: keep a running total of the waiting times, to know when to stop."""

from active_env.tasks import exp_erlang_v0, on_raw_readings

TRACK = "memory"
make = on_raw_readings(exp_erlang_v0.make)
