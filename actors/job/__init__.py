"""The job actor: one process that owns one command or watch, and all that it starts.

Each command gets a new shell. It therefore has its own approval and sandbox, and one that hangs
takes no state with it. An actor runs a second command only if all of the first has ended by itself,
and within the same turn. The terminal emulator runs here too, so that only masked text leaves this
process.

On Linux the actor is a subreaper, so it keeps hold of processes that call `setsid` or fork twice.
If it is killed, the supervisor inherits and ends them. If both die at once, the next start finds
them by `REPRISE_OWNER` in their environment, and by their records in the run folder.
"""
