"""BestArm from raw readings: keep each arm's score, and read those that are still close."""

from active_env.tasks import best_arm_v0, on_raw_readings

TRACK = "memory"
make = on_raw_readings(best_arm_v0.make)
