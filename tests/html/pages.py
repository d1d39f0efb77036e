"""Web pages whose article is known."""

import os

from schemas.html import HtmlOptions
from transforms.html.page import read_page

PARAGRAPHS = [
    f"The {name} quarry opened in spring, and its owners say that the café by the gate will serve the whole valley "
    f"once the {name} road is finished and the first lorries have come through."
    for name in ("north", "south", "east", "west")
]
ARTICLE = "\n".join(PARAGRAPHS)
MENU = "<ul>" + "".join(f"<li><a href='/{name}'>{name}</a></li>" for name in ("Home", "World", "Sport")) + "</ul>"


def build_paragraphs(texts=PARAGRAPHS):
    return "".join(f"<p>{text}</p>" for text in texts)


def build_web_page(body=None, head=""):
    body = f"<div><h1>Quarry opens</h1>{build_paragraphs()}</div>" if body is None else body
    return f"<!DOCTYPE html><html lang=en><head>{head}<title>Quarry opens</title></head><body>{MENU}{body}"


def read_html(content, **options):
    return read_page(content, HtmlOptions(**options))


class CrashingRecord(dict):
    """A record that terminates the process that reads one of its fields."""

    def get(self, *_):
        os._exit(1)
