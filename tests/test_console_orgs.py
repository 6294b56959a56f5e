"""The console on awkward orgs: one full of markup, a very large one, and one that refuses us."""

import tomllib

from playwright.sync_api import expect

from harness.describes import field, write_describe
from harness.org import simulate
from harness.project import Project
from harness.service import serve

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><u>&amp;</u>'
MOST_ROWS = 50


def test_markup_in_labels_values_and_errors_stays_text(console, stack, tmp_path):
    console.expected_failures = ["422", "502"]
    describes, page = tmp_path / "describes", console.page
    choices = [{"value": MARKUP, "label": MARKUP, "active": True}]
    picklist = {"type": "picklist", "length": 255, "nillable": False, "picklistValues": choices}
    fields = [field("Kind__c", MARKUP, **picklist), field("Size__c", **picklist)]
    write_describe(describes, "Odd__c", fields, MARKUP)
    org = stack.enter_context(simulate("--describes", describes, "--rows", 5))
    assert MARKUP in [record["values"]["Kind__c"] for record in org.truth("Odd__c").records]
    project = Project(tmp_path, org, ["Odd__c"])
    with project.config.open("a") as config:
        config.write('[objects.Odd__c]\ntypes = { Size__c = "int" }\n')
    page.goto(stack.enter_context(serve(project)).link)

    def shows_markup_as_text(place, markup=MARKUP):
        expect(place).to_contain_text(markup)
        expect(page.locator("body :is(u, script, img[onerror])")).to_have_count(0)
        assert page.evaluate("window.ran") is None

    expect(console.row("Odd__c")).to_contain_text("Up to date")
    console.go("/tables/Odd__c/errors")
    shows_markup_as_text(page.get_by_role("table", name="error rows"))
    console.link("Objects").click()
    shows_markup_as_text(console.row("Odd__c"))
    console.link("Odd__c").click()
    shows_markup_as_text(console.row("Kind__c"))
    console.link("Preview").click()
    shows_markup_as_text(page.get_by_role("table", name="Sample rows"))
    console.button("Schema").click()
    shows_markup_as_text(console.row("Kind__c"))

    # The org's error quotes the start of the condition.
    condition = "No__c = '<u>x</u>'"
    page.get_by_role("link", name="Options").click()
    console.box("Row filter").fill(condition)
    console.link("Preview").click()
    shows_markup_as_text(page.get_by_role("alert"), condition)
    console.button("Review and save").click()
    shows_markup_as_text(console.dialog.get_by_role("alert"), condition)
    with project.config.open("a") as config:
        config.write(f'where = "{condition}"\n')
    shows_markup_as_text(page.locator(".banners"), condition)


def test_1500_objects_and_800_fields_take_few_rows(console, stack, tmp_path):
    describes, page = tmp_path / "describes", console.page
    for number in range(1499):
        write_describe(describes, f"Thing{number:04}__c", [field("Name")])
    write_describe(describes, "Wide__c", (field(f"F{number:03}__c") for number in range(795)))
    org = stack.enter_context(simulate("--describes", describes, "--rows", 2))
    fields = [field["name"] for field in org.describe("Wide__c")["fields"]]
    assert (len(org.objects()), len(fields)) == (1500, 800)
    project = Project(tmp_path, org, ["Thing0000__c"])
    page.goto(stack.enter_context(serve(project)).link)
    expect(console.row("Thing0000__c")).to_contain_text("Up to date")
    rows = page.locator("tbody tr")

    console.link("Objects").click()
    expect(page.get_by_text("50 of 1,500 objects")).to_be_visible()
    expect(rows).to_have_count(MOST_ROWS)
    console.button("Next objects").click()
    expect(rows.first).to_contain_text(org.objects()[MOST_ROWS])
    console.add_rule("Thing1*")
    expect(console.region("Rules")).to_contain_text("Thing1*499 matches")
    console.button("Remove Thing1*").click()
    console.box("Search objects").fill("wide")
    console.box("Copy Wide__c").check()

    console.link("Wide__c").click()
    expect(page.get_by_text("800 of 800 copied")).to_be_visible()
    expect(rows).to_have_count(MOST_ROWS)
    console.box("Search fields").fill("F7")
    dropped = [name for name in fields if name.startswith("F7")]
    console.button(f"Untick these {len(dropped)}").click()
    expect(page.get_by_text(f"{800 - len(dropped)} of 800 copied")).to_be_visible()
    assert console.rules().count() <= MOST_ROWS

    console.link("Preview").click()
    expect(rows).to_have_count(len(org.truth("Wide__c").records))
    assert page.get_by_role("columnheader").count() <= MOST_ROWS
    console.save()
    rules = tomllib.loads(project.config.read_text())["objects"]["Wide__c"]["fields"]
    assert rules == ["*", *(f"!{name}" for name in dropped)]


def test_a_refused_login_is_explained_without_its_secret(console, stack, tmp_path):
    org = stack.enter_context(simulate("--rows", 5))
    project = Project(tmp_path, org, ["Account"])
    page = console.page
    page.goto(stack.enter_context(serve(project)).link)
    expect(console.row("Account")).to_contain_text("Up to date")
    secret = org.credentials["client_secret"]
    project.config.write_text(project.config.read_text().replace(secret, "not-the-secret"))
    expect(page.locator(".banners")).to_contain_text("invalid_client")
    assert "not-the-secret" not in page.content()
