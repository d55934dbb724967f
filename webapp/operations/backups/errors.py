class BackupError(Exception):
    """Its words are for the operator."""


class Damaged(BackupError):
    def __init__(self, why: str) -> None:
        super().__init__(f"This is no backup, or it is damaged: {why}.")
