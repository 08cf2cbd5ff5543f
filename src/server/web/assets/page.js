// Every page works without this. It adds the copy button, "/" to search, and refreshing under --watch.
"use strict";

for (const button of document.querySelectorAll("button[data-copy]")) {
  const source = document.getElementById(button.dataset.copy);
  button.hidden = false;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(source);
    // The clipboard needs HTTPS or localhost; elsewhere the text is left selected.
    await navigator.clipboard?.writeText(source.textContent);
    button.textContent = navigator.clipboard ? "Copied" : "Selected";
  });
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    document.querySelector("input[type=search]").focus();
  }
});

const revision = document.documentElement.dataset.revision;
if (revision) {
  setInterval(async () => {
    if (document.hidden) return;
    const now = await fetch("/revision").then((answer) => (answer.ok ? answer.text() : ""), () => "");
    if (now && now !== revision) location.reload();
  }, 1000);
}
