"""What an env shows of an episode: one file for each value of `observation=`."""
