"""What every screen of the page must be: usable with a keyboard, no wider than its window, and clean by axe."""

import os
from pathlib import Path

from playwright.sync_api import Page

AXE = Path(os.environ["WORK"], "axe/node_modules/axe-core/axe.min.js").read_text()

# It gives the elements that stick out of the window, or out of a row of the graph. A wide table may scroll.
TOO_WIDE = """() => [...document.querySelectorAll("body *")].filter((one) => {
  if (one.closest(".scroll > *, svg, .unseen, .skip") || !one.checkVisibility()) return false;
  const edge = one.closest(".graph li")?.getBoundingClientRect().right ?? document.documentElement.clientWidth;
  return one.getBoundingClientRect().right > edge + 1;
}).map((one) => one.outerHTML.slice(0, 120))"""

CONTROLS = """() => {
  const all = document.querySelectorAll("a, button, input:not([type=hidden]), select, summary, .scroll");
  window.unreached = new Set([...all].filter((one) => one.checkVisibility()));
  window.unseen = [];
  addEventListener("keyup", () => {
    const one = document.activeElement;
    if (!unreached.delete(one)) return;
    const box = one.getClientRects()[0];
    const onTop = document.elementFromPoint(box.left + 3, Math.max(box.top, 0) + Math.min(box.height / 2, 8));
    if (getComputedStyle(one).outlineStyle === "none" || !one.contains(onTop)) unseen.push(one);
  });
  return unreached.size;
}"""


def unfold_all(page: Page) -> None:
    page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")


def check_fit(page: Page) -> None:
    too_wide = page.evaluate(TOO_WIDE)
    assert not too_wide, f"{page.url} does not fit: {too_wide[:3]}"


def check_keyboard(page: Page) -> None:
    """Tab must reach every control, and each must then be in sight and outlined."""
    for _ in range(page.evaluate(CONTROLS) + 1):
        page.keyboard.press("Tab")
    faults = page.evaluate("[...unreached, ...unseen].map((one) => one.outerHTML.slice(0, 120))")
    assert not faults, f"{page.url} hides these from a keyboard: {faults[:3]}"


def check_with_axe(page: Page) -> None:
    page.evaluate(AXE)
    found = page.evaluate("axe.run({resultTypes: ['violations'], rules: {'target-size': {enabled: true}}})")["violations"]
    serious = [(one["id"], one["nodes"][0]["html"], one["nodes"][0]["failureSummary"]) for one in found if one["impact"] in ("serious", "critical")]
    assert not serious, f"axe finds on {page.url}: {serious}"
