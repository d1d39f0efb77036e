"""Write each distinct image of all documents to a file, except icons and rules.

python examples/image_set.py OUTPUT DIRECTORY [--assume-public]
"""

import json
import sys
from pathlib import Path

from pagequarry import filter_public, read_images

output, directory = sys.argv[1], Path(sys.argv[2])
directory.mkdir(parents=True, exist_ok=True)
seen = set()
with open(directory / "metadata.jsonl", "w", encoding="utf-8") as labels:
    for image in filter_public(read_images(output), assume_public="--assume-public" in sys.argv[3:]):
        if min(image.width_px, image.height_px) >= 64 and image.image_id not in seen:
            seen.add(image.image_id)
            (directory / image.name).write_bytes(image.data)
            print(json.dumps({"file_name": image.name, "doc_id": image.doc_id, "page": image.page_number}), file=labels)
