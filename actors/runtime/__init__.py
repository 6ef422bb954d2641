"""What every actor is built from: messages, mailboxes and process handling."""
