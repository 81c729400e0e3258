"""Numbers and times in sentences."""

from typing import SupportsInt


def counted(number: SupportsInt, noun: str) -> str:
    ending = "" if int(number) == 1 else "s"
    return f"{int(number):,} {noun}{ending}"


def spoken_time(iso: str) -> str:
    return f"{iso[:-3].replace('T', ' ')} UTC"
