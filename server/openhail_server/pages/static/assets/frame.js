// The navigation above every page and the credits below it. Importing this adds both.
import "./address.js";
import { el, show } from "./dom.js";

const PAGES = [
  ["/web/", "Fleet map"],
  ["/web/playground/", "Playground"],
  ["/explorer/", "Explorer"],
  ["/viewer/", "Train graph"],
  ["/twin/", "3D replay"],
];

const entry = ([href, title]) =>
  el("a", { href, "aria-current": href === location.pathname ? "page" : null }, title);
const home = el("a", { href: "/web/" }, "OpenHail");
const credits = el("footer", { class: "credits" });
document.body.prepend(el("header", { class: "masthead" }, home, el("nav", {}, PAGES.map(entry))));
document.body.append(credits);

/** Name the publishers of the data on screen, one line each. */
export function setCredits(...lines) {
  show(
    credits,
    [...new Set(lines.flat())].map((line) => line && el("p", {}, line)),
  );
}
