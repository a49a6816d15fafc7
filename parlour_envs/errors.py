"""The exception for a user's mistake."""


class InputError(ValueError):
    """An argument, a file or a command that Parlour cannot accept. The message says what is wrong with it.

    The command line shows this error as one line. Any other `ValueError` is a fault in Parlour or in a library, and
    keeps its traceback.
    """
