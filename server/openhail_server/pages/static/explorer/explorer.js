// The explorer's tabs. Each is a module whose `build()` returns its content.
import { readAddress } from "/assets/address.js";
import { el, load, show, tabs } from "/assets/dom.js";
import "/assets/frame.js";
import { keep, kept } from "/assets/kept.js";
import { knownOr } from "/assets/unknown.js";

const TABS = {
  rail: "Rail dispatch",
  benchmark: "Ride-hailing benchmark",
  experiments: "Experiments",
  designs: "Designs",
};

const chosen = knownOr("tab", readAddress().tab, Object.keys(TABS), "rail");
const content = el("div", { class: "stack" });
show(
  document.querySelector("main"),
  el("h1", {}, "Explorer"),
  tabs("tab", Object.entries(TABS), chosen),
  content,
);
await load(content, async () => (await import(`./${chosen}.js`)).build());

// The browser restores the place before the content has come, and never that within a table.
const scrollers = () => [document.scrollingElement, ...document.querySelectorAll(".scroll")];
const placeName = () => `place ${location.search}`;
if (performance.getEntriesByType("navigation")[0]?.type !== "navigate")
  kept(placeName())?.forEach((place, index) => scrollers()[index]?.scrollTo(...place));
addEventListener("pagehide", () =>
  keep(placeName(), scrollers().map((box) => [box.scrollLeft, box.scrollTop])),
);
