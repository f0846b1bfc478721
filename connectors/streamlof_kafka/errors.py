"""The ways in which the service's work ends early, or has to wait."""


class ServiceError(Exception):
    """Something that trying again cannot mend. The message names the cause and the remedy."""


class Stopped(Exception):
    """The service was asked to stop while it was waiting, with nothing left that it could commit."""


class RegistryNeeded(ServiceError):
    """A record names a schema, and the service has no registry."""


class RegistryAway(Exception):
    """The schema of a record cannot be had at present, so its partition waits."""


class UnknownSchema(ValueError):
    """The registry says that a record's schema does not exist. Unlike other refusals, that can change."""
