"""The exceptions that several packages raise."""


class StroomlijnError(Exception):
    """An error that the user can correct. The message states the cause and a hint on what to do."""


class StaleStateError(Exception):
    """A worker's in-memory state differs from Kafka or PostgreSQL, so the worker must reload it."""
