"""The Agent Client Protocol, version 1, for editors.

The protocol has no turn that an agent starts, so a job's notice waits for the next prompt. Nor can
an editor take back what it has shown, so it sees a rewind only when it loads the session again.
"""
