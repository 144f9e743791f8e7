"""The ways in which a method fails, from the mildest to the worst."""


class BatchError(Exception):
    """One batch gave no results. The run goes on."""


class ProcessLostError(BatchError):
    """The plugin's process hung or died while it had other batches too: any may be at fault."""


class MethodError(Exception):
    """The method cannot go on, and the run gets no score."""
