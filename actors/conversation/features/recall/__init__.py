"""Earlier conversations in this one: brought in unasked, or searched for by the model."""
