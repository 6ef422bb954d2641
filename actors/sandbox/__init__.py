"""The sandbox around commands: what they may reach, and the programs that hold them to it."""
