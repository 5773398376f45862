"""What the user may say about a file that the file cannot say itself."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo, available_timezones

from bayescheck.core.errors import InputError, option, unknown


@dataclass(frozen=True)
class Options:
    """Each field is the command-line flag of the same name."""

    sheet: str | int | None = None
    decimal: str | None = None
    dates: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise InputError(f"{option('decimal')} must be point or comma, not {self.decimal!r}")
        if self.dates not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"{option('dates')} must be dmy, mdy or ymd, not {self.dates!r}")
        if self.header_row is not None and self.header_row < 1:
            raise InputError(
                f"{option('header_row')} counts from 1, so it cannot be {self.header_row}"
            )
        if self.timezone is not None:
            try:
                ZoneInfo(self.timezone)
            except KeyError, ValueError, OSError:
                raise unknown("time zone", self.timezone, sorted(available_timezones())) from None
