// The front door: start a scenario, watch an agent, or open recordings.
import { getJson, link } from "/assets/api.js";
import {
  el,
  emptyState,
  errorState,
  field,
  load,
  seedInput,
  select,
  show,
  table,
} from "/assets/dom.js";
import { duration, number } from "/assets/format.js";

const SESSIONS_EVERY_MS = 2000;
const MOST_SESSIONS = 50;
const NONE = ["", "nothing"];

function card(title, about, ...content) {
  return el(
    "section",
    { class: "card" },
    el("h2", {}, title),
    el("p", { class: "muted" }, about),
    content,
  );
}

function loaded(build) {
  const place = el("div", { class: "stack" });
  load(place, build);
  return place;
}

/** Its fields become the next page's query. */
function form(action, ...content) {
  const go = el("div", {}, el("button", { class: "primary" }, action));
  return el("form", { class: "stack", action: "./" }, content, go);
}

async function runForm() {
  const [catalogue, runnable, controllers] = await Promise.all(
    ["/v1/scenarios", "/api/fleet/runnable", "/api/fleet/controllers"].map((path) => getJson(path)),
  );
  const scenarios = catalogue.scenarios.filter(({ name }) => runnable.includes(name));
  const others = catalogue.scenarios
    .map(({ name }) => name)
    .filter((name) => !runnable.includes(name));
  const tooLarge =
    others.length > 0 &&
    el(
      "p",
      { class: "muted small" },
      `Too large to start here, so record them: ${others.join(", ")}.`,
    );
  if (!scenarios.length) return tooLarge;
  const about = el("p", { class: "muted small" });
  const describe = () => show(about, scenarios[scenario.selectedIndex].description);
  const names = scenarios.map(({ name, vehicles }) => [
    name,
    `${name} (${number(vehicles)} vehicles)`,
  ]);
  const scenario = select(names, "manhattan-100", { name: "scenario", onchange: describe });
  describe();
  const fields = [
    field("Controller", select(controllers, "nearest", { name: "controller" })),
    field("Beside it", select([NONE, ...controllers], "", { name: "versus" })),
    field("Seed", seedInput()),
  ];
  return form(
    "Start",
    field("Scenario", scenario),
    about,
    el("div", { class: "row fields" }, fields),
    tooLarge,
  );
}

function sessionTable(sessions) {
  if (!sessions.length) {
    const example = el("code", {}, `RemoteOpenhailEnv("${location.origin}", "manhattan-100")`);
    return emptyState(
      "No agent is connected",
      "A session appears here once an agent opens ",
      example,
      ".",
    );
  }
  const watch = ({ watch_id, label, num_envs }) => [
    el(
      "a",
      { href: link("./", { session: watch_id }) },
      label && el("div", {}, label),
      el("code", {}, watch_id),
    ),
    num_envs > 1 && el("div", { class: "muted small" }, `a batch of ${number(num_envs)} envs`),
  ];
  const columns = [
    { title: "Session", cell: watch },
    { title: "Vehicles", number: true, cell: (session) => number(session.vehicles) },
    { title: "Episode", number: true, cell: (session) => number(session.episode) },
    { title: "Calls", number: true, cell: (session) => number(session.calls) },
    { title: "Silent for", number: true, cell: (session) => duration(session.silent_s) },
  ];
  const more = sessions.length - MOST_SESSIONS;
  return [
    table(columns, sessions.slice(-MOST_SESSIONS).reverse()),
    more > 0 && el("p", { class: "muted" }, `And ${number(more)} older ones.`),
  ];
}

/** A proxy sends each question to the replica that it names. Without one, all come to this server. */
async function sessionsOfAllReplicas() {
  const [own, replicas] = await Promise.all(
    ["", "/replicas"].map((path) => getJson(`/api/fleet/sessions${path}`)),
  );
  const others = await Promise.all(
    replicas.map((replica) => getJson("/api/fleet/sessions", { replica }).catch(() => null)),
  );
  const byId = new Map(
    [own, ...others].flatMap((list) => list ?? []).map((session) => [session.watch_id, session]),
  );
  const silent = replicas.filter((_, index) => !others[index]);
  return [
    sessionTable([...byId.values()]),
    silent.map((name) => el("p", { class: "muted" }, `Replica ${name} did not answer.`)),
  ];
}

function sessionList() {
  const place = el("div", { class: "stack sessions" });
  async function update() {
    const content = await sessionsOfAllReplicas().catch(errorState);
    const focused = place.querySelector("a:focus");
    // Replacing a link while it is pressed would swallow the click.
    if (!place.querySelector("a:active")) show(place, content);
    [...place.querySelectorAll("a")].find(({ href }) => href === focused?.href)?.focus({ preventScroll: true });
    setTimeout(() => place.isConnected && update(), SESSIONS_EVERY_MS);
  }
  update();
  return place;
}

async function recordingForm() {
  const names = await getJson("/api/fleet/recordings");
  if (!names.length) {
    const command = el("code", {}, "openhail serve --results DIR");
    return el(
      "p",
      { class: "muted small" },
      "With ",
      command,
      ", those in DIR are listed here, and have addresses to share.",
    );
  }
  const first = field("On the server", select(names, "", { name: "recording" }));
  return form("Open", first, field("Beside it", select([NONE, ...names], "", { name: "versus" })));
}

/** `openFiles(files)` is called with the one or two recordings that the user chooses. */
export function startPage(openFiles) {
  const files = el("input", {
    type: "file",
    multiple: true,
    onchange: () => openFiles([...files.files]),
  });
  const command = el("code", {}, "openhail run --record FILE");
  return [
    el("h1", {}, "See what the fleet does"),
    el(
      "div",
      { class: "columns" },
      card(
        "Start a scenario",
        "A day under a built-in controller, or two on the same demand.",
        loaded(runForm),
      ),
      card(
        "Watch an agent",
        "The sessions on this server. Watching changes nothing in them.",
        sessionList(),
      ),
      card(
        "Open a recording",
        ["Make one with ", command, "."],
        field("From this device: one file, or two", files),
        loaded(recordingForm),
      ),
    ),
  ];
}
