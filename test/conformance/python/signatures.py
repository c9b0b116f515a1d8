"""The signatures of signatures.ts, as a Python user would write them."""

from datetime import datetime
from enum import Enum
from typing import Annotated, Literal

from pydantic import BaseModel, Field


class Size(str, Enum):
    small = "small"
    large = "large"


class Line(BaseModel):
    sku: str = Field(description="Catalogue code")
    count: int


class Card(BaseModel):
    kind: Literal["card"]
    last4: str


class Cash(BaseModel):
    kind: Literal["cash"]


class Folder(BaseModel):
    name: str
    children: list["Folder"]


def nothing():
    """Takes nothing."""


def primitives(text: str, whole: int, real: float, flag: bool):
    """Takes primitives."""


def literals(unit: Literal["celsius", "kelvin"]):
    """Takes a literal."""


def enumeration(size: Size):
    """Takes an enum."""


def lists(tags: list[str], grid: list[list[float]]):
    """Takes lists."""


def nested(customer: str, lines: list[Line]):
    """Takes objects."""


def union(key: str | int):
    """Takes a union."""


def tagged(order: str, payment: Card | Cash):
    """Takes a tagged union."""


def nullable(note: str | None):
    """Takes null."""


def recursive(path: str, folder: Folder):
    """Takes a tree."""


def dated(due: datetime):
    """Takes a date."""


def bounded(
    stars: Annotated[int, Field(ge=1, le=5)],
    code: Annotated[str, Field(pattern="^[A-Z]+$")],
):
    """Takes constraints."""


def documented(sku: str):
    """Takes a described argument.

    Args:
        sku: Catalogue code
    """


def defaulted(query: str, limit: int = 10):
    """Takes a default."""


def optional(city: str, zip: str | None = None):
    """Takes an optional argument."""


def record(stock: dict[str, int]):
    """Takes a map."""


def lone(line: Line):
    """Takes one object."""


SIGNATURES = [
    nothing, primitives, literals, enumeration, lists, nested, union, tagged, nullable, recursive, dated, bounded,
    documented, defaulted, optional, record, lone,
]
