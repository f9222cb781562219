// A card for each call of the playground, with the request that does the same from a shell.
import { el, errorState } from "/assets/dom.js";
import { outline, text } from "./outline.js";

const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

export function curl({ path, body }) {
  return [
    `curl ${quoted(location.origin + path)}`,
    '-H "Authorization: Bearer $OPENHAIL_TOKEN"',
    `--json ${quoted(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}

export const folded = (title, content, open = false) =>
  el("details", { open }, el("summary", {}, title), el("pre", {}, content));

function card(title, call, { task_id }, links, content, ending) {
  const { reward, done } = call.reply;
  const outcome = done ? ending(call.reply) : call.isCatchUp ? "" : `reward ${text(reward)}`;
  const heading = el("h2", {}, title, el("span", { class: "muted small" }, ` on ${task_id}`));
  return el(
    "section",
    { class: "card" },
    el("div", { class: "row apart" }, heading, el("span", { class: "outcome" }, outcome)),
    links.length > 0 && el("div", { class: "row" }, links),
    content,
    folded("Request", curl(call)),
    folded("Reply", JSON.stringify(call.reply, null, 2)),
  );
}

export function openingCard(environment, opening) {
  const { metadata } = opening.reply;
  const instructions = folded("The agent's instructions", metadata.instructions, true);
  const content = [el("p", {}, metadata.description), instructions];
  return card("reset", opening, metadata, environment.links(metadata, {}), content);
}

export function callCard(environment, call, metadata) {
  const { tool_name, result, error } = call.reply.observation;
  const { grade, plan } = call.reply.metadata;
  const given = grade ? { plan } : error ? {} : call.body.action.arguments;
  const content =
    error && !grade ? errorState(error, "The tool refused") : outline(grade ?? result.data);
  const about =
    call.isCatchUp &&
    "A reply was lost, or a call came from elsewhere. This is where the episode stands.";
  const title = grade ? "The submitted plan's grade" : tool_name;
  const links = environment.links(metadata, given);
  const parts = [about && el("p", { class: "muted" }, about), content];
  return card(title, call, metadata, links, parts, environment.ending);
}
