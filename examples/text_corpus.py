"""Write a text corpus with one document per line, without running headers, garbled pages or duplicates.

python examples/text_corpus.py OUTPUT corpus.jsonl [--assume-public]
"""

import json
import sys

from pagequarry import filter_public, read_documents

output, target = sys.argv[1:3]
seen = set()
with open(target, "w", encoding="utf-8") as corpus:
    for document in filter_public(read_documents(output), assume_public="--assume-public" in sys.argv[3:]):
        bodies = []
        for page in document.pages:
            if page.body and page.garbled_share < 0.1 and page.text_hash not in seen:
                seen.add(page.text_hash)
                bodies.append(page.body)
        if bodies:
            print(
                json.dumps({"id": document.doc_id, "title": document.title, "text": "\n\n".join(bodies)}), file=corpus
            )
