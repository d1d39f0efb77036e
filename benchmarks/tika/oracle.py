"""Check on a generated file that each Tika parameter has the same effect in Pagequarry as in Tika."""

import argparse
import html
import re
from typing import Any

from benchmarks.harness import create_temporary_directory
from benchmarks.tika.jvm import run_tika
from tests.configuration.tika_cases import CASES, ORACLE_ONLY, Observation, observe_cases


def get_page_text(response: dict[str, Any]) -> str:
    """Return the page text of the top-level document, with an empty line between paragraphs."""
    pages = re.findall(r'(?s)<div class="page">(.*?)</div>', _get_xhtml(response))
    paragraphs = (paragraph.strip() for page in pages for paragraph in re.findall(r"(?s)<p>(.*?)</p>", page))
    return html.unescape("\n\n".join(filter(None, paragraphs)))


def _get_xhtml(response: dict[str, Any]) -> str:
    return "".join(response["documents"][0].get("X-TIKA:content", ())) if response["documents"] else ""


def _parse_response(response: dict[str, Any]) -> Any:
    documents = response["documents"] or [{}]
    updates = documents[0].get("pdf:incrementalUpdateCount")
    return Observation(
        text=get_page_text(response),
        all_content=str(documents),
        image_count=sum(document.get("embeddedResourceType") == ["INLINE"] for document in documents),
        update_count=int(updates[0]) if updates else None,
        has_heading="<h1>" in _get_xhtml(response),
        has_errors=bool(response["error"]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the cases whose name contains TEXT")
    name_filter = parser.parse_args().only
    cases = [case for case in CASES + ORACLE_ONLY if name_filter in case.name]
    agreement_count = 0
    with create_temporary_directory() as directory, run_tika() as send_request:
        for case, our_results in zip(cases, observe_cases(cases, directory), strict=True):
            (directory / "case.pdf").write_bytes(case.build_pdf())
            tika_results = []
            for xml in case.build_configurations():
                (directory / "case.xml").write_text(xml)
                response = send_request("parse", directory / "case.xml", directory / "case.pdf")
                tika_results.append(_parse_response(response))
            tika_values, our_values = list(map(case.measure, tika_results)), list(map(case.measure, our_results))
            is_equal = tika_values == our_values == [case.before, case.after]
            agreement_count += is_equal
            print(
                f"{'agree ' if is_equal else 'DIFFER'}  {case.name}: Tika {tika_values}",
                "" if is_equal else f"Pagequarry {our_values}",
            )
    print(f"{agreement_count} of {len(cases)} cases agree.")
    raise SystemExit(not cases or agreement_count < len(cases))


if __name__ == "__main__":
    main()
