from tests.support.dumps import Database
from tests.web.sample_inputs import STAFF
from tests.web.test_routes import open_client


def test_the_report_paginates_public_problems_and_only_flags_others(
    run_local_ingest, input_directory, output_directory
):
    names = [f"empty-{index:02}.pdf" for index in range(53)]
    database = Database()
    item = database.add_item("1")
    for name in names:
        database.add_file(item, name, b"")
    run_local_ingest(database.write_dump(input_directory), output_directory)
    with open_client(output_directory) as client:
        first_page, last_page = (client.get(f"/api/report?offset={offset}").json for offset in (0, 50))
        assert [problem["filename"] for problem in first_page["problems"] + last_page["problems"]] == names
        assert (first_page["next_offset"], last_page["next_offset"], first_page["total"]) == (50, None, 53)
        html = client.get("/report").text
        assert "The file is empty." in html and 'href="/report?offset=50"' in html and "other problems" not in html
        assert names[-1] in client.get("/report?offset=50").text

        database.add_file(item, "secret.pdf", b"%PDF-1.4 damaged", readers=STAFF)
        run_local_ingest(database.write_dump(input_directory), output_directory, include_closed=True)
        assert client.get("/api/report").json == first_page | {"has_other_problems": True}
        html = client.get("/report").text
        assert "other problems" in html and "secret" not in html and "damaged" not in html
