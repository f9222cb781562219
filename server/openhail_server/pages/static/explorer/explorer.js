// The explorer's tabs. Each is a module whose `build()` returns its content.
import { readAddress } from "/assets/address.js";
import { el, load, show, tabs } from "/assets/dom.js";
import "/assets/frame.js";

const TABS = {
  rail: "Rail dispatch",
  benchmark: "Ride-hailing benchmark",
  experiments: "Ride-hailing experiments",
};

const { tab } = readAddress();
const chosen = Object.hasOwn(TABS, tab) ? tab : "rail";
const content = el("div", { class: "stack" });
show(
  document.querySelector("main"),
  el("h1", {}, "Explorer"),
  tabs("tab", Object.entries(TABS), chosen),
  content,
);
load(content, async () => (await import(`./${chosen}.js`)).build());
