"""What the model is told besides the conversation: instructions, notes, skills and commands."""
