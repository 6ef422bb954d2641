"""Every message, a file for each receiver. Types only, with no I/O.

A message is decoded by looking its tag up in a table. With one union of all messages, every process
would have to build its schema at start-up, and every feature would edit the same file. Unions are
used only for what nests inside a message: entries, blocks and events.
"""
