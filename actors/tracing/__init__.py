"""Write tracing: the kernel reports what a command is about to change, and it is saved first."""
