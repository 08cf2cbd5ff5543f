// Every page works without this. It adds the copy button, "/" to search, unfolding, and refreshing under --watch.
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
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
  if (event.key === "/" && isPlain && !event.target.matches("input, select")) {
    event.preventDefault();
    document.querySelector("input[type=search]").focus();
  }
});

// A link to a step unfolds it, and takes the keyboard there.
function showStep() {
  const step = document.querySelector(".steps > li:target > details");
  if (!step) return;
  step.open = true;
  step.querySelector("summary").focus();
}
addEventListener("hashchange", showStep);
addEventListener("load", showStep);

const revision = document.documentElement.dataset.revision;
if (revision) {
  setInterval(async () => {
    // A refresh would lose what is being typed.
    const field = document.activeElement;
    if (document.hidden || (field.matches("input") && field.value !== field.defaultValue)) return;
    const now = await fetch("/revision").then((answer) => (answer.ok ? answer.text() : ""), () => "");
    if (now && now !== revision) location.reload();
  }, 1000);
}
