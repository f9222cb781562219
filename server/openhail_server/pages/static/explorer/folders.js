// Chooses one among the folders of a kind in the server's results folder.
import { readAddress, writeAddress } from "/assets/address.js";
import { getJson } from "/assets/api.js";
import { el, emptyState, field, load, select } from "/assets/dom.js";
import { knownOr } from "/assets/unknown.js";

function nothingHere(kind, command, hasFolder) {
  const code = (text) => el("code", {}, text);
  const make = ["Run ", code(command)];
  if (hasFolder) return emptyState(`The results folder holds no ${kind} yet`, make, " and reload.");
  const serve = [", then ", code("openhail serve --results DIR"), "."];
  return emptyState("This server was given no results folder", make, serve);
}

/** `kind` is the address's key, `command` makes such a folder, and `viewOf(name)` shows one. */
export async function folderView(kind, command, viewOf) {
  const { has_folder, names } = await getJson(`/api/${kind}s`);
  const chosen = knownOr(kind, readAddress()[kind], names, names[0]);
  if (!names.length) return nothingHere(kind, command, has_folder);
  const place = el("div", { class: "stack" });
  const open = (name) => load(place, () => viewOf(name));
  const options = names.map((name) => [name, name === "." ? "the folder itself" : name]);
  const picker = select(options, chosen, {
    onchange: () => (writeAddress({ [kind]: picker.value }), open(picker.value)),
  });
  open(chosen);
  return [el("div", { class: "row" }, field(kind[0].toUpperCase() + kind.slice(1), picker)), place];
}
