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
/** Content may come in parts, each with its words under the name of its type. */
function wordsOf(content) {
  if (Array.isArray(content)) return content.map(wordsOf).join("");
  const inner = content?.text ?? content?.[content?.type];
  return inner ? wordsOf(inner) : asText(content ?? "");
}

const block = (content) => (content ? el("pre", {}, wordsOf(content)) : null);

/** The model's message as it came, with any mistakes in it. */
function replyParts({ message, finish_reason, ...tokens }) {
  const facts = [tokensText(tokens), finish_reason === "length" && "truncated"].filter(Boolean);
  const parts = [message.content ?? []].flat();
  const isThought = (part) => ["thinking", "reasoning"].includes(part?.type);
  const reasoning = wordsOf([message.reasoning_content || message.reasoning, parts.filter(isThought)]);
  const titled = (title, content) => (content ? [el("div", { class: "small" }, title), block(content)] : null);
  return [
    el("div", { class: "muted small" }, facts.join("; ")),
    reasoning !== "" && el("details", {}, el("summary", {}, "Reasoning"), block(reasoning)),
    block(wordsOf(parts.filter((part) => !isThought(part)))),
    titled("It refused:", message.refusal),
    titled("The endpoint could not read its tool call:", message.error),
    (message.tool_calls || []).map((call) => block(`${call.function.name}(${asText(call.function.arguments ?? "")})`)),
  ];
}

export async function transcriptPage({ task, entrant, run, rollout = 0 }) {
  const { messages, replies, note } = await getJson("/api/rail/transcript", { task, entrant, run, rollout });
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
