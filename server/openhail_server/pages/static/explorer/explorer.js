// The explorer's tabs. Each is a module whose `build()` returns its content.
import { readAddress } from "/assets/address.js";
import { link } from "/assets/api.js";
import { el, load, show } from "/assets/dom.js";
import "/assets/frame.js";

const TABS = { rail: "Rail dispatch", experiments: "Ride-hailing experiments" };

const { tab } = readAddress();
const chosen = Object.hasOwn(TABS, tab) ? tab : "rail";
const entry = ([name, title]) =>
  el("a", { href: link("./", { tab: name }), "aria-current": name === chosen ? "page" : null }, title);
const content = el("div", { class: "stack" });
show(
  document.querySelector("main"),
  el("h1", {}, "Explorer"),
  el("nav", { class: "tabs" }, Object.entries(TABS).map(entry)),
  content,
);
load(content, async () => (await import(`./${chosen}.js`)).build());
