// The reports of design studies, each as `openhail design` writes it.
import { getJson, link } from "/assets/api.js";
import { el } from "/assets/dom.js";
import { folderView } from "./folders.js";

async function reportView(name) {
  await getJson("/api/design", { name }); // so that a damaged study gets a message
  const src = link("/api/design/report", { name });
  const onload = () => {
    const { documentElement } = frame.contentDocument;
    const fit = () => (frame.style.height = `${documentElement.offsetHeight + 2}px`);
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(documentElement);
  };
  const frame = el("iframe", { class: "report", title: "Design report", src, onload });
  return [frame, el("a", { href: src }, "Open the report by itself, to print it")];
}

export const build = () => folderView("design", "openhail design FILE --out DIR/NAME", reportView);
