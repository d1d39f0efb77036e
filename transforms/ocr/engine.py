"""The in-process Tesseract engine. Only worker processes import this module."""

import functools
from typing import NamedTuple

import numpy as np
import tesserocr

from schemas.codes import Code, InputError
from schemas.geometry import Box, Pixels
from schemas.job import LanguageData

_WORD_LEVEL = "5"
_NOISE_CONFIDENCE = 40  # A line with no word above this confidence is image noise.
_RETRY_INVERTED_BELOW = "0.5"  # Tesseract retries a line inverted below this confidence. Its default, 0.7, is slow.


class Word(NamedTuple):
    """`box` is (x0, top, x1, bottom), `line` is (block, paragraph, line), and `confidence` is from 0 to 100."""

    text: str
    box: Box
    line: tuple[str, ...]
    confidence: float


class Engine:
    def __init__(self, directory: str, languages: str) -> None:
        try:
            self._api = tesserocr.PyTessBaseAPI(directory, languages, tesserocr.PSM.AUTO, oem=tesserocr.OEM.LSTM_ONLY)
            is_loaded = set(languages.split("+")) <= set(self._api.GetLoadedLanguages())
        except RuntimeError:
            is_loaded = False
        if not is_loaded:
            raise InputError(Code.NEEDS_OCR, f"Tesseract cannot load its data for {languages} from {directory}.")
        self._api.SetVariable("invert_threshold", _RETRY_INVERTED_BELOW)

    def recognize_words(self, pixels: Pixels, dpi: float, as_one_block: bool = False) -> list[Word]:
        """Return the words of `pixels` in reading order, with boxes in pixels."""
        height, width = pixels.shape[:2]
        depth = pixels.size // (height * width)
        self._api.SetPageSegMode(tesserocr.PSM.SINGLE_BLOCK if as_one_block else tesserocr.PSM.AUTO)
        self._api.SetImageBytes(pixels.tobytes(), width, height, depth, width * depth)
        self._api.SetSourceResolution(round(dpi))
        try:
            table = self._api.GetTSVText(0)
        except RuntimeError as error:
            raise InputError(Code.IMAGE_DAMAGED, "Tesseract cannot read the image.") from error
        finally:
            self._api.Clear()
        # Tesseract's TSV has no quoting, so a quotation mark is an ordinary character.
        cells = [row.split("\t", 11) for row in table.split("\n")]
        words = [_parse_word(row) for row in cells if row[0] == _WORD_LEVEL and row[11].strip()]
        legible = {word.line for word in words if word.confidence > _NOISE_CONFIDENCE}
        return [word for word in words if word.line in legible]


@functools.lru_cache(maxsize=2)
def get_engine(data: LanguageData, languages: str) -> Engine:
    """Return an engine that the worker process reuses until `data` or `languages` changes."""
    return Engine(data.directory, languages)


def compute_confidence(words: list[Word]) -> float:
    """Return the mean confidence of `words`, weighted by their length."""
    if not words:
        return 0.0
    return float(np.average([word.confidence for word in words], weights=[len(word.text) for word in words]))


def _parse_word(row: list[str]) -> Word:
    left, top, width, height = map(int, row[6:10])
    return Word("".join(row[11].split()), (left, top, left + width, top + height), tuple(row[2:5]), float(row[10]))
