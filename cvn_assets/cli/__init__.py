"""The `cvn` command, one file for each subcommand: arguments in, a call, output and an exit code out.

Heavy imports stay inside the commands, so that `cvn --help` is quick. The work belongs in other packages.
"""
