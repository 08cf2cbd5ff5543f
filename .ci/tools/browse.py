"""browse.py CATALOG CASES: uses the page in Chromium, at the width of a desk and of a small phone.

Port 8080 watches CATALOG, 8081 serves markup in every field, and 8082 serves CASES, which page_catalog.py writes.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import screens
import yaml
from page_catalog import LONG
from playwright.sync_api import Locator, Page, ViewportSize, expect, sync_playwright

CASES = "http://127.0.0.1:8082"
WINDOWS: list[ViewportSize] = [{"width": 1280, "height": 800}, {"width": 320, "height": 640}]
SCREENS = [
    "/",
    "/?q=ropr",
    "/findings",
    "/codes/syntax",
    "/packages/rope?from=1.0.0",
    "/packages/rope?olm=v1&namespace=No",
    "/packages/aged?from=1.0.0",
    "/packages/wreck",
    "/packages/rope/bundles/rope.v2.0.0?olm=v1",
    "/packages/flawed/bundles/flawed.v1.0.0",
    "/packages/remote/bundles/remote.v1.0.0",
    "/packages/nothing",
]


def holds(part: Locator, *texts: str) -> None:
    for text in texts:
        expect(part).to_contain_text(text)


def ask(page: Page, **answers: str) -> None:
    """Fills the form in, and sends it with the keyboard."""
    for name, value in answers.items():
        field = page.locator(f"form.fields [name={name}]")
        if not field.is_visible():
            page.get_by_text("More options", exact=True).press("Enter")
        if name in ("release", "olm"):
            field.select_option(label=value)
        else:
            field.fill(value)
    with page.expect_navigation():
        page.get_by_role("button", name="Show the plan").press("Enter")


def printed_by(page: Page, command: str, *more: str) -> str:
    """Runs a command that the page shows."""
    words = [sys.argv[2] if word == "SOURCE" else word for word in shlex.split(page.inner_text(command))]
    return subprocess.run([os.environ["OLMCAT"], *words[1:], *more], capture_output=True, text=True, check=False).stdout


def agrees_with_the_commands(page: Page) -> None:
    words = {"safe": "safe", "partlyChecked": "partly checked", "risky": "has risks", "fails": "fails"}
    plan = json.loads(printed_by(page, "#plan-command", "-o", "json"))
    expect(page.locator(".steps > li > details > summary .badge")).to_have_text([words[step["verdict"]] for step in plan["steps"]])
    expect(page.locator("#plan .finding > p > strong")).to_have_count(len(plan["findings"]))
    holds(page.locator("#plan"), *(finding["message"] for finding in plan["findings"]))
    shown = list(yaml.safe_load_all(page.inner_text("#subscription")))
    assert shown == list(yaml.safe_load_all(printed_by(page, "#install-command"))), page.url


def shows_every_right(page: Page) -> None:
    page.goto(f"{CASES}/packages/rope/bundles/rope.v2.0.0")
    roles = page.locator("#permissions .role")
    holds(roles.filter(has_text="the CSV"), "ServiceAccount rope, in all namespaces", "pods")
    holds(roles.filter(has_text="to-cluster-admin"), "in the whole cluster", "All that the role cluster-admin allows")
    holds(roles.filter(has_text="to-peek"), "in its own namespace", "secrets")
    holds(roles.filter(has_text="knot-viewer"), "Holders of the role view", "events")
    holds(roles.filter(has_text="spare"), "Nobody yet", "services")
    holds(page.locator("#sensitive"), "cluster-admin", "list on secrets")
    holds(page.locator("#gains"), "From rope.v1.0.0", "cluster-admin", "list on secrets", "list on events")
    expect(page.locator("#gains")).not_to_contain_text("pods")
    page.goto(f"{CASES}/packages/rope/bundles/rope.v3.0.0")
    holds(page.locator("#gains"), "It gains no rights", "fails rope.v3.0.0 changes the selector")
    holds(page.locator("#findings"), "1 upgrade to this version would fail")
    page.goto(f"{CASES}/packages/remote/bundles/remote.v1.0.0")
    holds(page.locator("#permissions"), "only in the bundle’s image")
    expect(page.locator(".steps summary .badge")).to_have_text("partly checked")


def finds_words_and_crds(page: Page) -> None:
    for query, found in [("SEAWORTHY", ["Rope"]), ("widgets.rope.example.com", ["Rope"]), ("knots.narrow", ["Narrow"]), ("wreck", ["wreck"]), ("zebra", [])]:
        page.goto(CASES)
        page.keyboard.press("/")
        page.keyboard.type(query)
        page.keyboard.press("Enter")
        holds(page.locator("main"), f"match “{query}”")
        expect(page.locator(".card strong")).to_have_text(found)


def shows_images_and_dependencies(page: Page) -> None:
    page.goto(f"{CASES}/packages/aged/bundles/aged.v2.0.0")
    expect(page.locator("#images")).to_have_text("example.com/rope:1")
    page.goto(f"{CASES}/packages/needy/bundles/needy.v1.0.0")
    holds(page.locator("#requires"), "the label tarred", "any of (package rope >=1.0.0)", "bring a rope")
    holds(page.locator("#findings"), 'without its dependency on the label "waxed"')


def gives_yaml_that_fits(page: Page) -> None:
    page.goto("http://127.0.0.1:8080/packages/lighthouse")
    page.get_by_role("link", name="fast").press("Enter")
    expect(page.locator("#latest")).to_have_text("2.0.0")
    page.locator("#latest").press("Enter")
    expect(page.locator("h1")).to_have_text("lighthouse.v2.0.0")
    holds(page.locator("#subscription"), "channel: fast", "Automatic")
    expect(page.locator("#install .notice li")).to_contain_text(["127.0.0.1:50051 is that pod itself"])
    expect(page.locator("#install")).not_to_contain_text("pinned")

    page.goto(f"{CASES}/packages/narrow")
    holds(page.locator("#install"), "neither all namespaces nor its own", "- default")
    ask(page, watch="harbour")
    holds(page.locator("#subscription"), "- harbour")
    holds(page.locator("#path"), "It is safe")
    agrees_with_the_commands(page)

    ask(page, watch="", namespace="default")
    holds(page.locator("#subscription"), "- example")
    page.goto(f"{CASES}/packages/widening?from=1.0.0")
    holds(page.locator("#subscription"), "targetNamespaces: - widening")
    agrees_with_the_commands(page)

    page.goto(f"{CASES}/packages/aged/bundles/aged.v1.0.0")
    holds(page.locator("#install .notice"), "aged.v1.0.0 is deprecated: It leaks", "channel stable is deprecated", "pinned by manual approval")
    agrees_with_the_commands(page)
    ask(page, olm="OLM v1")
    holds(page.locator("#install .notice.warning"), "aged.v1.0.0 is deprecated", "OLM stays at 1.0.0")
    page.goto(f"{CASES}/packages/flawed")
    holds(page.locator("#install"), "This bundle has 1 error")


def shows_a_whole_path(page: Page) -> None:
    page.goto(f"{CASES}/packages/long?from=1.0.0")
    holds(page.locator("#path"), f"OLM takes {LONG - 1} steps")
    expect(page.locator(".steps > li")).to_have_count(LONG - 1)
    expect(page.locator(".graph path.lit.safe")).to_have_count(LONG - 1)
    assert page.locator(".steps").evaluate("(list) => list.scrollHeight <= list.clientHeight")
    page.get_by_label(f"safe: step {LONG - 1}").press("Enter")
    last = page.locator(".steps > li").last
    expect(last.locator("summary")).to_be_focused()
    expect(last.get_by_text("gains no rights")).to_be_in_viewport()

    page.goto(f"{CASES}/packages/aged")
    ask(page, **{"from": " v0.7.1 "})
    holds(page.locator("#path"), "OLM takes 1 step", "only partly checked")
    holds(page.locator("#step1"), "its skipRange, >=0.5.0 <2.0.0, covers it")
    ask(page, **{"from": "0.1.0"})
    holds(page.locator("#path"), "0.1.0 has no way up")


def hides_nothing_that_is_left_out(page: Page) -> None:
    page.goto(CASES)
    card = page.locator(".card", has_text="wreck")
    holds(card, "left out", "0.json:2")
    card.press("Enter")
    holds(page.locator("main"), "OLM does not see it", "0.json:2")
    page.get_by_role("link", name="syntax").press("Enter")
    holds(page.locator("main"), "not valid YAML or JSON", "Example.", "Fix.")

    page.goto(f"{CASES}/findings?package=flawed")
    oldest = page.get_by_text("flawed/1/manifests/0.json")
    expect(oldest).to_be_hidden()
    page.get_by_text("Also the same in 1.0.0, 2.0.0 and 3.0.0").press("Enter")
    expect(oldest).to_be_visible()


def plans_for_a_cluster(page: Page) -> None:
    page.goto(f"{CASES}/packages/rope")
    ask(page, **{"from": "1.0.0"})
    expect(page.locator(".graph li.lit a.badge")).to_have_text(["has risks", "fails", "has risks"])
    expect(page.locator(".graph path.lit.error")).to_have_count(1)
    holds(page.locator(".graph li.error"), "3.0.0", "selector")
    holds(page.locator("#path"), "step 2 of 3 fails", "changes the selector")
    holds(page.locator(".graph li.beyond"), "4.0.0", "not reached")
    holds(page.locator("#step1"), "cluster-admin")
    agrees_with_the_commands(page)

    page.goto(f"{CASES}/packages/modern")
    for release, verdict in [("Kubernetes 1.29", "fails"), ("OpenShift 4.16", "fails"), ("OpenShift 4.17", "safe")]:
        ask(page, release=release)
        expect(page.locator(".graph a.badge")).to_have_text(verdict)
        agrees_with_the_commands(page)
    ask(page, olm="OLM v1", image="127.0.0.1:9/catalog:1")
    holds(page.locator("#subscription"), "kind: ClusterExtension", "127.0.0.1:9/catalog:1")
    agrees_with_the_commands(page)
    page.get_by_label("Details of modern.v1.0.0").press("Enter")
    holds(page.locator("#plan-command"), "--openshift 4.17 --olm-v1")


def suits_everyone(page: Page) -> None:
    for path in SCREENS:
        page.goto(CASES + path)
        screens.unfold_all(page)
        screens.check_fit(page)
        screens.check_keyboard(page)
        page.emulate_media(color_scheme="dark")
        screens.check_with_axe(page)
        page.emulate_media(color_scheme="light")
        screens.check_with_axe(page)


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
    page.goto("http://127.0.0.1:8081/")
    typed_into = page.locator(".card").get_attribute("href")
    answers = dict.fromkeys(["from", "release", "olm", "namespace", "watch", "apis", "image"], "\"'><b id=planted>typed</b>")
    pending, seen, texts = ["/", "/?q=<img src=x onerror=alert(1)>", f"{typed_into}?{urlencode(answers)}"], set(), ""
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
    fields = "package channel bundle display provider description keyword link deprecation kind image range rule account manifest typed"
    missing = [field for field in fields.split() if f"<b id=planted>{field}" not in texts]
    assert not missing, f"never shown as text: {missing}"


def note_problems(page: Page, problems: list[str]) -> None:
    page.on("dialog", lambda dialog: problems.append(f"a script ran: {dialog.message}"))
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("request", lambda request: None if request.url.startswith("http://127.0.0.1:") else problems.append(request.url))
    # One screen is that of an address which names nothing.
    page.on("console", lambda one: problems.append(one.text) if one.type == "error" and "/nothing" not in one.location["url"] else None)


ITEMS = [
    shows_every_right,
    finds_words_and_crds,
    shows_images_and_dependencies,
    gives_yaml_that_fits,
    shows_a_whole_path,
    hides_nothing_that_is_left_out,
    plans_for_a_cluster,
    suits_everyone,
]

with sync_playwright() as playwright:
    expect.set_options(timeout=20000)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    faults: list[str] = []
    for window in WINDOWS:
        tab = browser.new_context(viewport=window).new_page()
        note_problems(tab, faults)
        for item in ITEMS:
            item(tab)
            print(f"{item.__name__.replace('_', ' ')}, {window['width']} wide", flush=True)
    follows_a_path(tab, Path(sys.argv[1]))
    markup_stays_text(tab)
    assert not faults, faults
print("the page follows an edit, and markup stays text")
