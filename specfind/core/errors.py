"""Every failure that specfind expects. Messages are one line, and name the file if there is one."""


class SpecfindError(Exception):
    """The base of all of specfind's own errors."""


class ConfigError(SpecfindError, ValueError):
    """A wrong call: an unknown name, or a setting out of range."""


class InputError(SpecfindError, ValueError):
    """Spectra or a table that cannot be used."""


class UnrelatedFileError(InputError):
    """A sound file of some other kind; a directory scan passes over it."""


class ModelError(SpecfindError):
    """A model that is damaged, too new, or for another stage."""


class OutputError(SpecfindError):
    """A file that cannot, or must not, be written."""


class NameTakenError(OutputError):
    """An output's name belongs to a file that may not be replaced."""


class ReportedError(SpecfindError):
    """The first MPI rank is reporting this error; the others only stop."""


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit into one of ours."""
    message = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return message.splitlines()[0]
