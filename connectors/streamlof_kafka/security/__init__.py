"""Client files, TLS and logins. No message in this package repeats a setting's value."""

from .login import client_options
from .properties import read_properties, resolve

__all__ = ["client_options", "read_properties", "resolve"]
