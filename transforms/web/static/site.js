// Progressive enhancement: every page works without this file.
"use strict";

function focusAdjacentResult(step) {
  const results = [...document.querySelectorAll("[data-result]")];
  const index = results.findIndex((link) => link.closest(".card").contains(document.activeElement));
  results[Math.max(index + step, 0)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "/") {
    event.preventDefault();
    document.getElementById("query").focus();
    document.getElementById("query").select();
  } else if (event.key === "j" || event.key === "k") {
    focusAdjacentResult(event.key === "j" ? 1 : -1);
  } else if (!event.shiftKey) {
    [...document.querySelectorAll("a[aria-keyshortcuts]")].find((link) => link.getAttribute("aria-keyshortcuts") === event.key)?.click();
  }
});

function hidePreview(image) {
  image.closest(".preview").classList.add("missing");
  if (image.closest(".large")) {
    document.getElementById("no-preview").hidden = false;
    document.getElementById("text").open = true;
  }
}

for (const image of document.querySelectorAll(".preview img")) {
  image.addEventListener("error", () => hidePreview(image));
  if (image.complete && !image.naturalWidth) hidePreview(image);
}

if (matchMedia("(max-width: 760px)").matches) document.querySelector(".facets")?.removeAttribute("open");

const current = document.querySelector(".preview .current rect") ?? document.querySelector("details[open] .current");
if (current && current.getBoundingClientRect().bottom > innerHeight - 40) current.scrollIntoView({ block: "center" });

// Some browsers restore a page from the back/forward cache despite no-store. Its document may since have been restricted.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});
