"""From the fields of users' rows to the finite coordinates that the engine sees."""
