// Shows what the address names: a session, a scenario's run, recordings, or else the front door.
import { readAddress } from "/assets/address.js";
import { getJson } from "/assets/api.js";
import { el, load, show } from "/assets/dom.js";
import { follow } from "./following.js";
import { RecordedDay } from "./recorded.js";
import { unpackFile } from "./recording-file.js";
import { Screen } from "./screen.js";
import { startPage } from "./start.js";

const main = document.querySelector("main");
const address = readAddress();

/** For a file that is on show alone. */
function secondFile(first, onChosen) {
  const onchange = ({ target: { files } }) => {
    if (!files.length) return;
    onChosen();
    play([first, files[0]], unpackFile);
  };
  return el("label", { class: "row small" }, "Beside it", el("input", { type: "file", onchange }));
}

/** `fetchOne(source)` gives the recording of each of the sources. */
async function play(sources, fetchOne, waiting) {
  async function build() {
    if (sources.length > 2) throw new Error(`Choose one recording or two, not ${sources.length}.`);
    const days = [];
    for (const source of sources)
      days.push(
        new RecordedDay(await fetchOne(source), address.scenario ? null : (source.name ?? source)),
      );
    const isLoneFile = sources.length === 1 && sources[0] instanceof File;
    const status = isLoneFile && secondFile(sources[0], () => screen.player.close());
    const screen = new Screen(days, { status });
    if (!address.t && !matchMedia("(prefers-reduced-motion)").matches) screen.player.play();
    return screen.element;
  }
  await load(main, build, waiting);
  if (!main.querySelector(".board")) main.append(el("a", { href: "./" }, "Open another"));
}

const pair = (first) => [first, address.versus].filter(Boolean);

if (address.session) {
  follow(main, address.session, address.member);
} else if (address.scenario) {
  const { scenario, seed } = address;
  const run = (controller) => getJson("/api/fleet/run", { scenario, controller, seed });
  play(
    pair(address.controller || "nearest"),
    run,
    "Simulating the day… A first run also compiles the engine, which can take minutes.",
  );
} else if (address.recording) {
  const fetchOne = (name) => getJson("/api/fleet/recording", { name }, `The recording ${name}`);
  play(pair(address.recording), fetchOne);
} else {
  show(
    main,
    startPage((files) => files.length && play(files, unpackFile)),
  );
}
