class DataPending(Exception):
    """The data is on its way. The words say how far it has come, and anyone may read them."""


class Damaged(Exception):
    """The bucket's copy is not what the site published."""
