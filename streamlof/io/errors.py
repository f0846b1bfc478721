"""The two ways in which a command ends early."""


class UserError(Exception):
    """Something the user can put right. It is printed as a message, never as a traceback."""


class Stopped(BaseException):
    """A signal arrived, or the output failed, before the end of the input."""
