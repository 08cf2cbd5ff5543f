"""browse.py CATALOG: uses the page in Chromium. Port 8080 watches CATALOG; 8081 serves markup in every field."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright


def follows_a_path(page: Page, catalog: Path) -> None:
    page.goto("http://127.0.0.1:8080/")
    expect(page.locator(".card")).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("v1/lighthouse")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(1)
    page.locator(".card").click()
    page.get_by_role("link", name="1.0.0", exact=True).press("Enter")
    lit = page.locator("li.lit .version")
    expect(lit).to_have_text(["1.2.0", "1.1.0", "1.0.0"])
    expect(page.locator(".graph path.lit")).to_have_count(2)

    shutil.copytree(catalog / "lighthouse/1.2.0", catalog / ".new")
    csv = catalog / ".new/manifests/csv.yaml"
    csv.write_text(csv.read_text().replace("1.2.0", "1.3.0").replace("replaces: lighthouse.v1.1.0", "replaces: lighthouse.v1.2.0"))
    (catalog / ".new").rename(catalog / "lighthouse/1.3.0")
    expect(lit).to_have_text(["1.3.0", "1.2.0", "1.1.0", "1.0.0"], timeout=20000)

    page.get_by_label("Details of lighthouse.v1.3.0").click()
    expect(page.locator("#subscription")).to_contain_text("127.0.0.1:50051")


def markup_stays_text(page: Page) -> None:
    pending, seen, texts = ["/", "/?q=<img src=x onerror=alert(1)>"], set(), ""
    while pending:
        path = pending.pop().split("#")[0]
        if path in seen:
            continue
        seen.add(path)
        page.goto(f"http://127.0.0.1:8081{path}")
        assert page.locator("#planted, [onerror], a[href^='javascript' i], script:not([src='/assets/page.js'])").count() == 0, path
        texts += page.inner_text("body")
        pending += [str(link.get_attribute("href")) for link in page.locator("a[href^='/']").all()]
        for icon in page.locator("img.icon").all():
            # On its own, an SVG is a document that could run its script.
            own = page.context.new_page()
            own.goto(f"http://127.0.0.1:8081{icon.get_attribute('src')}")
            assert own.locator("[data-ran]").count() == 0, "the icon's script ran"
            own.close()
    fields = "package channel bundle display provider description keyword link deprecation kind image range rule account manifest"
    missing = [field for field in fields.split() if f"<b id=planted>{field}" not in texts]
    assert not missing, f"never shown as text: {missing}"


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab, problems = browser.new_context().new_page(), []
    tab.on("dialog", lambda dialog: problems.append(f"a script ran: {dialog.message}"))
    tab.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
    tab.on("request", lambda request: None if request.url.startswith("http://127.0.0.1:") else problems.append(request.url))
    follows_a_path(tab, Path(sys.argv[1]))
    markup_stays_text(tab)
    assert not problems, problems
print("the page works, and markup stays text")
