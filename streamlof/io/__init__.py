"""Reading files and pipes, and writing scored rows."""
