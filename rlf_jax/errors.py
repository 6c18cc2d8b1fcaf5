"""The exceptions that the command line turns into a single line."""


class UserError(ValueError):
    """Something that the user can mend: a path, a file, a flag or a config field."""


class InUse(UserError):
    """Another run holds the workdir."""


class Interrupted(Exception):
    """Training stopped on a signal, with its progress saved."""

    def __init__(self, stage: str, step: int, signal_number: int) -> None:
        super().__init__(f"stopped with {stage} saved at step {step}; the same command resumes")
        self.exit_code = 128 + signal_number
