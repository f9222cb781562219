// The playground of the environment that the address names.
import { readAddress, writeAddress } from "/assets/address.js";
import { postJson } from "/assets/api.js";
import { el, load, show, tabs } from "/assets/dom.js";
import { keep, kept } from "/assets/kept.js";
import { knownOr } from "/assets/unknown.js";
import { ENVIRONMENTS } from "./environments.js";
import { Episode } from "./episode.js";
import { Playground } from "./playground.js";

const address = readAddress();
// An address that chooses nothing, such as the top bar's, leads back to where this tab was.
const usual = address.task ? "rail" : address.scenario ? "fleet" : (kept("playground") ?? "rail");
const chosen = knownOr("env", address.env, Object.keys(ENVIRONMENTS), usual);
keep("playground", chosen);
writeAddress({ env: chosen });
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
