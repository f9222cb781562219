// The playground of the environment that the address names.
import { readAddress } from "/assets/address.js";
import { postJson } from "/assets/api.js";
import { el, load, show, tabs } from "/assets/dom.js";
import { ENVIRONMENTS } from "./environments.js";
import { Episode } from "./episode.js";
import { Playground } from "./playground.js";

const address = readAddress();
const chosen = Object.hasOwn(ENVIRONMENTS, address.env) ? address.env : "rail";
const titles = Object.entries(ENVIRONMENTS).map(([name, { title }]) => [name, title]);
const content = el("div");
show(
  document.querySelector("main"),
  el("h1", {}, "Playground"),
  tabs("env", titles, chosen),
  content,
);
load(content, async () => {
  const environment = ENVIRONMENTS[chosen];
  const listed = await postJson(`${environment.base}/step`, { action: { type: "list_tools" } });
  const episode = new Episode(environment.base);
  const chooser = await environment.chooser({ ...episode.address, ...address });
  return new Playground(environment, episode, chooser, listed.observation.tools).element;
});
