"""GaussianVariance from raw readings: remember which source has been the quieter."""

from active_env.tasks import gaussian_variance_v0, on_raw_readings

TRACK = "memory"
make = on_raw_readings(gaussian_variance_v0.make)
