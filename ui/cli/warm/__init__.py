"""Warm starts: while `reprise serve` runs, `reprise -p` is forked with its code already loaded.

A cold start is nearly all imports. So `reprise serve` also starts a server that has done them, and
nothing else. It has read no settings and holds no key. Its fork calls the same `main` as a cold
run, and so starts a supervisor, a store and a conversation of its own, which find their code loaded
too. No session is shared with the supervisor that serves, and nothing passes from run to run.

    script ── client ◄─ socket ─► server ── monitor ── run ── supervisor ── actors

1. The client connects, and the server forks a monitor for it.
2. The monitor asks the kernel who is calling, and takes on that process's limits (`caller`).
3. The client offers its arguments and environment. If all agrees, the monitor forks the run, which
   accepts. Up to here, a refusal or a second of silence leads to a cold run.
4. The client sends its descriptors. That is the hand-over: the run starts on nothing less, and the
   client never falls back after it, so no prompt runs twice.
5. The client passes signals on, and ends as the run did. If the client is killed, so is the run.

The server is no child of the supervisor, so it outlasts the supervisor's crashes. The monitor and
the run leave the server's session and cgroup, so they outlast `reprise stop` and `systemctl stop`.

These things still differ from a cold run. The run is no descendant of the script, so `time` does
not count its CPU. SIGSTOP cannot be passed on. The run has no controlling terminal, which print
mode never reads. The session keyring is compared on the client's word, since Linux shows it to no
other process. Other flags that it does not show, such as securebits, are those of `reprise serve`.
"""
