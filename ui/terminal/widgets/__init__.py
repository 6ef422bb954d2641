"""Lists, pages and forms that know nothing of sessions, and the stack that shows them."""
