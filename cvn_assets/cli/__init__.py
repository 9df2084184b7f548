"""Arguments in, one call, output and an exit code out. Heavy imports stay inside the commands."""
