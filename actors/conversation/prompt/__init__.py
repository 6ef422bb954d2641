"""What the model is sent: the system prompt, instructions, reminders and history."""
