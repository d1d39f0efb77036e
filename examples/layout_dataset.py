"""Write page renders with their words and boxes from 0 to 1000, for LayoutLM. Ingest with --page-renders.

python examples/layout_dataset.py OUTPUT DIRECTORY [--assume-public]
"""

import json
import sys
from pathlib import Path

from pagequarry import filter_public, read_pages

output, directory = sys.argv[1], Path(sys.argv[2])
directory.mkdir(parents=True, exist_ok=True)
with open(directory / "metadata.jsonl", "w", encoding="utf-8") as labels:
    for page in filter_public(read_pages(output, renders=True), assume_public="--assume-public" in sys.argv[3:]):
        if page.render and (words := page.words("thousandths")):
            (directory / page.render.name).write_bytes(page.render.data)
            texts, boxes = [word.text for word in words], [word.box for word in words]
            print(json.dumps({"file_name": page.render.name, "words": texts, "bboxes": boxes}), file=labels)
    if not labels.tell():
        sys.exit(f"No page of {output} has both words and a render. Ingest with --page-renders 100.")
