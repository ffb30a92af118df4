"""Uses the review page in a real browser."""

import browser
import pytest
from reviews import page_for, quote, record

Keys = pytest.importorskip("selenium.webdriver").Keys
ActionChains = pytest.importorskip("selenium.webdriver").ActionChains


class Page:
    """An open review page, as its reader sees it."""

    def __init__(self, driver):
        self.driver = driver

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()
        browser.settle(self.driver)

    def click(self, selector, index=0):
        self.driver.find_elements("css selector", selector)[index].click()

    def texts(self, selector):
        # The driver can't send a lone surrogate, so each text comes as its code points.
        script = """return [...document.querySelectorAll(arguments[0])].map(
            (node) => [...node.textContent].map((character) => character.codePointAt(0)))"""
        return ["".join(map(chr, codes)) for codes in self.driver.execute_script(script, selector)]

    def text(self, selector):
        return "".join(self.texts(selector))

    def count(self, selector):
        return self.driver.execute_script("return document.querySelectorAll(arguments[0]).length", selector)

    def focus(self):
        return self.driver.execute_script("const node = document.activeElement; return node.id || node.value")

    def is_in_view(self, selector):
        script = """const node = document.querySelector(arguments[0]), box = node.getClientRects()[0];
            return node.contains(document.elementFromPoint(box.left + 2, box.top + box.height / 2))"""
        return self.driver.execute_script(script, selector)


@pytest.fixture(scope="module")
def driver():
    with browser.chromium() as driver:
        yield driver


@pytest.fixture
def show(driver, tmp_path):
    """Opens a page. Afterwards, it checks that the page logged no error and asked for nothing."""
    opened = []

    def open_page(rows, records, size=(1280, 800)):
        browser.resize(driver, *size)
        driver.get("about:blank")
        browser.requests(driver)
        opened.append(page_for(tmp_path, rows, records).as_uri())
        driver.get(opened[0])
        return Page(driver)

    yield open_page
    assert driver.get_log("browser") == []
    assert [url for url in browser.requests(driver) if url != "data:,"] == opened


def quoting(document, *texts):
    """A record whose value lists the quotes."""
    return record(1, list(texts), quotes={f"/{n}": quote(document, text) for n, text in enumerate(texts)})


@pytest.fixture
def marked(show):
    """A page with a record for each mark, and one with none."""
    text = "A lamp, bought on 04/03/2024."
    date = quote(text, "04/03/2024", type="date", ambiguous=True)
    value = {"item": "LAMP", "n": 1}
    records = [
        record("clean", value, confidence={"/n": 0.9}),
        record("failed", error="n is too low", rejected={"n": 0}),
        record("cut", value, forced=["/n"]),
        record("doubted", value, confidence={"/n": 0.29}),
        record("dated", {"item": "lamp", "on": "2024-03-04"}, quotes={"/on": date}),
        record("invented", {"item": "sofa", "n": 1}),
        record("disputed", value, conflicts={"/n": [1, 2]}),
    ]
    return show([{"id": found["id"], "text": text} for found in records], records)


def test_quotes_are_highlighted_at_their_offsets(show):
    document = " \r\n😀👩‍👩‍👧 发票 𠮷野家 paid Acme Trading Ltd 😀 twice\n"
    texts = ["𠮷野家", "Acme Trading", "Trading Ltd 😀", "ding", "发票", "twice"]
    page = show([document], [quoting(document, *texts)])
    assert page.text("#document") == document
    assert page.texts("mark") == ["发票", "𠮷野家", "Acme ", "Tra", "ding", " Ltd 😀", "twice"]
    assert page.texts("mark.overlap") == ["Tra", "ding"]
    for text in texts:
        page.press("n")
        assert page.text("mark.current") == text


def test_of_equal_texts_only_the_quoted_one_is_highlighted(show):
    second = {"text": "12", "start": 9, "end": 11, "page": None}
    empty = {"text": "", "start": 2, "end": 2, "page": None}
    page = show(["😀 12 and 12."], [record(1, ["12", ""], quotes={"/0": second, "/1": empty})])
    script = "return [...document.querySelector('.block').childNodes].map((node) => node.textContent)"
    assert page.driver.execute_script(script) == ["😀 12 and ", "12", "."]


def test_clicks_on_a_highlight_select_its_fields_in_turn(show):
    page = show(["Acme Ltd"], [quoting("Acme Ltd", "Acme Ltd", "Ltd")])
    for value in ("Acme Ltd", "Ltd", "Acme Ltd"):
        page.click("mark.overlap")
        assert page.text(".field[aria-selected=true] .value") == value
    page.click(".field", 1)
    assert page.text("mark.current") == "Ltd"


def test_page_breaks_are_shown_and_a_quote_may_cross_one(show):
    document = "One ends\f\fand three begins\f"
    found = quote(document, "ends\f\fand") | {"page": 1}
    page = show([document], [record(1, found["text"], quotes={"": found})])
    breaks = page.driver.find_elements("css selector", "[role=separator]")
    assert [node.accessible_name for node in breaks] == ["End of page 1", "End of page 2", "End of page 3"]
    assert page.texts("mark") == ["ends", "and"]
    assert page.texts(".note") == ["page 1"]


@pytest.mark.parametrize(
    ("mark", "word", "row_id", "name", "notes"),
    [
        ("forced", "Forced", "cut", "n", []),
        ("unsure", "Unsure", "doubted", "n", ["confidence 29%"]),
        ("ambiguous", "Ambiguous", "dated", "on", ["from 04/03/2024"]),
        ("unsourced", "Not in source", "invented", "item", []),
        ("conflict", "Conflict", "disputed", "n", ["also read as 2"]),
    ],
)
def test_a_filter_leaves_the_records_with_its_mark_which_is_named_in_words(
    marked, mark, word, row_id, name, notes
):
    assert marked.text(f".filter.{mark} .tally") == "1"
    marked.click(f".filter.{mark}")
    assert marked.texts(".record .id") == [row_id]
    assert marked.text("#count") == "1 of 7"
    assert marked.texts(".field:has(.badge) .name") == [name]
    assert marked.texts(".field .word") == marked.texts(".record .word") == [word]
    assert marked.texts(".note") == notes


def test_an_error_is_shown_with_the_rejected_answer(marked):
    marked.click(".filter.error")
    assert marked.texts(".record .id") == ["failed"]
    assert marked.text(".message") == "n is too low"
    assert marked.text("pre") == '{\n  "n": 0\n}'
    assert marked.is_in_view("pre")


def test_filters_add_up_and_the_search_narrows_them(marked):
    marked.click(".record", 5)
    marked.click(".filter.forced")
    marked.click(".filter.unsourced")
    assert marked.texts(".record .id") == ["cut", "invented"]
    marked.press("/", "SOFA")
    assert marked.texts(".record .id") == ["invented"]
    marked.press("(")
    assert marked.text("#count") == "0 of 7"
    assert marked.text("#document") == "No record matches the filters and the search."
    marked.press(Keys.ESCAPE, "jn", Keys.END, Keys.ENTER, Keys.DOWN)
    assert marked.count(".field") == 0


@pytest.mark.parametrize(("query", "count"), [("dispu", 1), ("too  low", 1), ("Bought ON", 7), ("l.mp", 0)])
def test_the_search_reads_ids_errors_and_documents(marked, query, count):
    marked.press("/", query)
    assert marked.text("#count") == f"{count} of 7"


def test_the_page_says_what_it_does_not_know(show):
    page = show(["x", "y"], [record(1, "x")])
    assert page.text(".filter.unsure .tally") == "not measured: no --confidence"
    assert page.text(".filter.forced .tally") == "0"
    assert page.is_in_view("#other-rows")


def test_the_keyboard_alone_reaches_everything(marked):
    assert marked.focus() == "records"
    for key, row_id in [(Keys.END, "disputed"), (Keys.UP, "invented"), (Keys.HOME, "clean"), ("j", "failed")]:
        marked.press(key)
        assert marked.text("#record-id") == marked.text(".record[aria-selected=true] .id") == row_id
    marked.press(Keys.ENTER)
    assert marked.focus() == "failure"
    marked.press("k")
    assert marked.focus() == "fields"
    marked.press("/")
    order = []
    for _ in range(9):
        marked.press(Keys.TAB)
        order.append(marked.focus())
    marks = ["error", "forced", "unsure", "ambiguous", "unsourced", "conflict"]
    assert order == [*marks, "records", "fields", "document"]
    marked.press("/", Keys.TAB * 4, Keys.SPACE, Keys.ESCAPE, Keys.ENTER, Keys.DOWN)
    assert marked.text("#record-id") == "dated"
    assert marked.text("mark.current") == "04/03/2024"
    assert marked.driver.switch_to.active_element.get_attribute("aria-activedescendant") == "field-1"
    marked.press("p")
    assert marked.count("mark.current") == 0


@pytest.mark.parametrize(
    "markup",
    [
        "</script><script>document.title = 'ran'</script>",
        "<!-- <script>",
        "<img src=picture.png onerror=\"document.title = 'ran'\"><link rel=stylesheet href=style.css>",
        "&lt;b&gt; $data ${script} \\u003c \\ \u2028 ]]>",
    ],
)
def test_markup_stays_text(show, markup):
    odd = f"{markup}\ud83d"
    quoted = {"quotes": {"/q": quote(markup, markup)}, "conflicts": {"/q": [1, odd]}}
    records = [record(odd, {odd: odd, "q": 1}, **quoted), record(2, error=odd, rejected=odd)]
    page = show([{"id": odd, "text": markup}, markup], records)
    assert page.text("#document") == page.text("mark") == markup
    assert page.texts("q") == [markup, odd]
    assert page.text("#record-id") == page.texts(".name")[0] == page.texts(".value")[0] == odd
    assert (page.count("script"), page.count("body img, body link, b")) == (2, 0)
    page.press("j")
    assert page.text(".message") == page.text("pre") == odd
    assert page.text("#document") == markup
    assert (page.count("script"), page.count("body img, body link, b")) == (2, 0)
    assert page.driver.title == "Review of out.jsonl"


def test_the_policy_lets_the_page_load_nothing(driver, tmp_path):
    (tmp_path / "picture.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')
    driver.get(page_for(tmp_path, ["x"], [record(1, "x")]).as_uri())
    script = """const done = arguments[0], image = new Image();
        document.addEventListener("securitypolicyviolation", (event) => done(event.originalPolicy));
        image.onload = () => done("loaded");
        image.src = "picture.svg";"""
    assert driver.execute_async_script(script).startswith("default-src 'none';")
    browser.settle(driver)
    assert "Content Security Policy" in driver.get_log("browser")[0]["message"]


def test_ten_thousand_rows_keep_the_dom_small(show):
    numbers = range(1, 10_001)
    records = [record(n, {"order": n}, forced=["/order"] * (n % 1000 == 0)) for n in numbers]
    page = show([f"Order {n} is late." for n in numbers], records)
    assert page.text("#count") == "10,000 of 10,000"
    page.press(Keys.END)
    assert page.text("#document") == "Order 10000 is late."
    assert page.is_in_view(".record[aria-selected=true]")
    page.driver.execute_script("const list = document.getElementById('records'); list.scrollTop /= 2")
    browser.settle(page.driver)
    assert "5000" in page.texts(".record .id")
    assert page.count("*") < 400
    page.click(".filter.forced")
    assert page.texts(".record .id") == [str(n) for n in numbers if n % 1000 == 0]
    assert page.text("#record-id") == "10000"


@pytest.mark.parametrize("size", [(1280, 800), (400, 850)])
@pytest.mark.parametrize("filler", ["A short line.\n", "no line break ", "a😀"])
def test_selecting_a_field_scrolls_to_its_quote_in_a_huge_document(show, filler, size):
    half = filler * (500_000 // len(filler.encode()))
    document = f"FIRST{half}MIDDLE{half}LAST"
    page = show([document], [quoting(document, "LAST", "MIDDLE", "FIRST")], size)
    script = "return [...document.querySelectorAll('.block')].map((node) => node.textContent)"
    assert "".join(page.driver.execute_script(script)) == document
    assert page.count("*") < 400
    for text in ("LAST", "MIDDLE", "FIRST"):
        page.press("n")
        assert page.text("mark.current") == text
        assert page.is_in_view("mark.current")
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= size[0]
