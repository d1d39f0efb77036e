"""Associate a test with its input file, and expose the rows that were extracted from that file."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import pytest
from PIL import Image

each_engine = pytest.mark.parametrize("engine", ["auto", "pdfium", "pdfminer"])


def get_engine_name(engine: str) -> str:
    """Return the value of `pages.engine` for a supported page under the option `engine`."""
    return "interpreter" if engine == "auto" else engine


def with_input(build: Callable[..., bytes]):
    """Derive the test's `result` from the file that `build` returns. `build` receives the test parameters it names."""

    def attach_builder(test):
        test.build = build
        return test

    return attach_builder


def parametrize_cases(names: str, cases: dict):
    """Parametrize `names` with the values of `cases`, using their keys as ids."""
    return pytest.mark.parametrize(names, cases.values(), ids=cases.keys())


def get_box(entry: dict) -> tuple[float, ...]:
    return tuple(entry[side] for side in ("x0", "top", "x1", "bottom"))


def open_image(row: dict) -> Image.Image:
    return Image.open(io.BytesIO(row["image"]["bytes"]))


@dataclass
class Result:
    """An input file, and its rows in each table."""

    pdf: bytes
    document: dict
    pages: list[dict]
    images: list[dict]
    errors: list[dict]

    @property
    def page(self) -> dict:
        (only,) = self.pages
        return only

    @property
    def image(self) -> dict:
        assert len(self.images) == 1, self.errors
        return self.images[0]

    @property
    def text(self) -> str:
        return self.page["text"]

    @property
    def words(self) -> list[str]:
        return [self.text[word["start"] : word["end"]] for word in self.page["words"]]

    @property
    def boxes(self) -> list[tuple[float, ...]]:
        return [get_box(word) for word in self.page["words"]]

    @property
    def placements(self) -> list[tuple[float, ...]]:
        return [get_box(placement) for placement in self.page["images"]]

    @property
    def codes(self) -> list[str]:
        return [error["code"] for error in self.errors]
