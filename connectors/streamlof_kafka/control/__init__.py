"""The control topic: its commands, how an instance reads and obeys them, and how a user sends them."""
