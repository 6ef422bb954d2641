"""Goals: the work goes on until a command of the user's succeeds."""
