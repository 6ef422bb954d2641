"""Skills in the Agent Skills format, which the model or the user loads on demand."""
