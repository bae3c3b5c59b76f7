"""What a user chooses for a node."""

import re
from dataclasses import dataclass
from ipaddress import ip_address

from liverflow.errors import InputError

# PS3.5 table 6.2-1: up to 16 printable ASCII characters, no backslash, not all spaces.
_AE_TITLE = re.compile(r"(?! *$)[ -\[\]-~]{1,16}")
_DESTINATION = re.compile(r"(?P<title>.+)@\[?(?P<host>[^@\[\]\s]+)\]?:(?P<port>[0-9]{1,5})")


@dataclass(frozen=True)
class Destination:
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Destination":
        match = _DESTINATION.fullmatch(text)
        if not match or not 0 < int(match["port"]) < 2**16:
            raise InputError(f"{text!r} is not a destination: write TITLE@HOST:PORT")
        _check_title(match["title"])
        return cls(match["title"], match["host"], int(match["port"]))

    def __str__(self) -> str:
        return f"{self.title}@{self.host}:{self.port}"


@dataclass(frozen=True)
class Settings:
    host: str
    port: int  # 0 takes any free one
    title: str
    callers: tuple[str, ...]  # none: any program on this computer
    destination: Destination | None
    quiet_s: float
    retry_s: float  # the first wait; it doubles with each failure
    limit_bytes: int
    keep_s: float | None  # None: never delete images

    def __post_init__(self) -> None:
        for title in (self.title, *self.callers):
            _check_title(title)
        if not 0 <= self.port < 2**16:
            raise InputError(f"{self.port} is not a port: choose one from 0 to 65535")
        try:
            address = ip_address(self.host)
        except ValueError as error:
            raise InputError(f"{self.host!r} is not an IP address to listen on") from error
        if not address.is_loopback and not self.callers:
            raise InputError(f"other computers can reach {self.host}: name each caller with --allow TITLE")


def _check_title(title: str) -> None:
    if not _AE_TITLE.fullmatch(title):
        raise InputError(f"{title!r} is not an AE title: use 1 to 16 ASCII characters and no backslash")
