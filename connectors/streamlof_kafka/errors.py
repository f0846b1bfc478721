"""The two ways in which the service's work ends early."""


class ServiceError(Exception):
    """Something that trying again cannot mend. The message names the cause and the remedy."""


class Stopped(Exception):
    """The service was asked to stop while it was waiting, with nothing left that it could commit."""
