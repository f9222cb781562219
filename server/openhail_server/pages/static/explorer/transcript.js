// What a model read and wrote in one attempt at a rail task.
import { getJson } from "/assets/api.js";
import { el } from "/assets/dom.js";
import { number } from "/assets/format.js";

const ROLES = { system: "Rules", user: "To the model", assistant: "The model", tool: "The tool’s answer" };

const tokensText = ({ input_tokens, output_tokens }) =>
  input_tokens !== null && `${number(input_tokens)} tokens in, ${number(output_tokens ?? 0)} out`;

export function usageText(usage) {
  const truncated = `${number(usage.truncated_replies)} of ${number(usage.replies)} replies truncated`;
  return [tokensText(usage), truncated].filter(Boolean).join("; ");
}

const asText = (content) => (typeof content === "string" ? content : JSON.stringify(content));
const block = (content) => content && el("pre", {}, asText(content));

/** The model's message as it came, with any mistakes in it. */
function replyParts({ message, finish_reason, ...tokens }) {
  const facts = [tokensText(tokens), finish_reason === "length" && "truncated"].filter(Boolean);
  const reasoning = message.reasoning_content ?? message.reasoning;
  return [
    el("div", { class: "muted small" }, facts.join("; ")),
    reasoning && el("details", {}, el("summary", {}, "Reasoning"), block(reasoning)),
    block(message.content),
    (message.tool_calls || []).map((call) => block(`${call.function.name}(${asText(call.function.arguments ?? "")})`)),
  ];
}

export async function transcriptPage({ task, entrant, rollout = 0 }) {
  const { messages, replies, note } = await getJson("/api/rail/transcript", { task, entrant, rollout });
  const turn = ({ role, content }) =>
    el("div", {}, el("h3", {}, ROLES[role] ?? role), role === "assistant" ? replyParts(replies.shift()) : block(content));
  return el(
    "section",
    { class: "card", "aria-label": "Transcript", style: { overflowWrap: "anywhere" } },
    el("div", { class: "row apart" }, el("h2", {}, `${entrant} on ${task}, rollout ${Number(rollout) + 1}`), el("a", { href: "./" }, "Leaderboard")),
    el("p", {}, note),
    el("div", { class: "stack" }, messages.map(turn)),
  );
}
