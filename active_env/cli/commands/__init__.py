"""One file a command: `name.py` with a function `command` is `active-env name`."""
