"""A coordinate transform that rotates and mirrors a page so that its text runs from left to right."""

import re

import numpy as np

from schemas.document import PageText
from schemas.geometry import Box, Boxes, CoordinateTransform, get_transform

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_SAMPLE_LENGTH = 60


class View:
    def __init__(self, display: CoordinateTransform, upright: CoordinateTransform, text: str) -> None:
        self._display, self._upright = display, upright
        sample = text[:: len(text) // _SAMPLE_LENGTH + 1]
        self._is_mirrored = 3 * len(_RIGHT_TO_LEFT.findall(sample)) > len(sample)

    @classmethod
    def from_text_direction(cls, text: PageText, width: float, height: float) -> View:
        """Infer the rotation from the most common direction between consecutive words of `text`."""
        display = get_transform((0, height, width, 0), 0, 1)
        steps = np.diff(text.boxes[:2] + text.boxes[2:])
        x_steps, y_steps = steps[:, [text.text[end : end + 1] == " " for end in text.ends[:-1].tolist()]]
        is_horizontal = np.abs(x_steps) > np.abs(y_steps)
        directions = [
            is_horizontal & (x_steps > 0),
            ~is_horizontal & (y_steps < 0),
            is_horizontal & (x_steps < 0),
            ~is_horizontal & (y_steps > 0),
        ]
        votes = [np.count_nonzero(direction) for direction in directions]
        unrotated = cls(display, display, text.text)
        turns = (votes.index(max(votes)) + 2 * unrotated._is_mirrored) % 4 if any(votes) else 0
        return cls(display, display.replace_rotation(turns), text.text)

    def from_display_space(self, boxes: Boxes) -> Boxes:
        return self._mirror_boxes(self._display.convert_boxes(self._upright, boxes))

    def from_user_space(self, boxes: Boxes) -> Boxes:
        return self._mirror_boxes(self._upright.clip_boxes(self._upright.transform_boxes(boxes)))

    def to_display_space(self, box: Box) -> Box:
        boxes = self._mirror_boxes(np.array(box, np.float32)[:, None])
        x0, top, x1, bottom = self._upright.convert_boxes(self._display, boxes)[:, 0].tolist()
        return x0, top, x1, bottom

    def _mirror_boxes(self, boxes: Boxes) -> Boxes:
        if not self._is_mirrored:
            return boxes
        return np.array([self._upright.width - boxes[2], boxes[1], self._upright.width - boxes[0], boxes[3]])
