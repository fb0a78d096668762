"""The one exception that users are meant to see."""


class InputError(Exception):
    """Something the user supplied is wrong. The message names the file and the cause, one problem a line.

    Commands and jobs print it without a traceback. Any other exception is a fault in milrel.
    """
