"""What the scripts that capture each release's stored files have in common.

A script writes `files/COMMIT/`: a small file of every format, and the results that each leads to.
It must run on the code of its own commit, and refuses any other:

    git worktree add ../released COMMIT && make -C ../released setup
    ../released/.venv/bin/python tests/released/capture_COMMIT.py [PART...]

The files stand for what users have on their disks, so never write them again to make a test pass.
"""

import base64
import csv
import gzip
import importlib
import json
import pkgutil
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import yaml

import openhail_core
from openhail_core import OpenhailEnv, load_scenario, make_controller, simulate
from openhail_server.launch import local_server

CHECKOUT = Path(openhail_core.__file__).resolve().parents[1]
DESCRIBE = ["git", "-C", CHECKOUT, "describe", "--always", "--dirty", "--abbrev=7", "--exclude=*"]
COMMIT = subprocess.run(DESCRIBE, capture_output=True, text=True).stdout.strip()
FILES = Path(__file__).resolve().parent / "files" / COMMIT
QUEUED = 2  # V.type

PLAIN = {
    "extends": "manhattan-100",
    "horizon": {"start_s": 18_000, "end_s": 32_400},
    "demand": {"requests_per_day": 400, "max_wait_s": 1500},
    "fleet": {"vehicles": 10, "battery_kwh": 8},
    "infrastructure": {"locations": 5, "charging_sites": 2, "posts_per_site": 1},
}
EVERY_OPTION = PLAIN | {
    "demand": PLAIN["demand"]
    | {"surges": [{"zones": [161, 230], "start_s": 21_600, "end_s": 25_200, "factor": 3}]},
    "fleet": {
        "vehicles": 10,
        "types": [
            {"name": "sedan", "share": 3, "battery_kwh": 12, "charge_kw": 20},
            {"name": "van", "share": 2, "battery_kwh": 15, "consumption_kwh_per_km": 0.4},
        ],
    },
    "infrastructure": {
        "position_km": [[585.0, 4511.0], [586.5, 4513.0], [587.5, 4515.0]],
        "posts": [2, 0, 1],
        "power_kw": 11,
        "outages": [{"location": 0, "start_s": 21_000, "end_s": 27_000, "posts": 1}],
    },
    "charging": {"target_soc": 0.9, "taper_from_soc": 0.6},
    "travel": {
        "grid_angle_deg": 29,
        "detour_factor": 1.05,
        "speed_kmh_by_time": {"07:00": 14, "10:00": 22},
    },
    "prices": {"cost_per_kwh_by_time": {"08:00": 0.3, "10:30": 0.1}},
    "decisions": {"on_charge_end": True, "max_gap_s": 600},
}
KEPT = PLAIN | {"decisions": {"keep_requests": True, "request_slots": 4}}
BATCHES = PLAIN | {"decisions": {"on_request": False, "clock_s": 600, "request_slots": 2}}
REPLAY = {
    "city": "town",
    "horizon": {"start_s": 18_000, "end_s": 32_400},
    "demand": {"replay_day": "2019-03-05", "max_wait_s": 900},
    "fleet": {"vehicles": 8, "battery_kwh": 8},
    "infrastructure": {"locations": 3, "stations": True},
    "travel": {"speed_kmh_by_time": "city", "detour_factor": "city"},
}
# This day's records are cut to the quarter-hour.
REPLAY_TIED = REPLAY | {"demand": {"replay_day": "2019-03-06", "max_wait_s": 900}}


def plain(value):
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def write_expected(part, content):
    text = json.dumps(plain(content), separators=(",", ":"))
    (fresh("expected", keep=True) / f"{part}.json.gz").write_bytes(
        gzip.compress(text.encode(), mtime=0)
    )


def fresh(name, keep=False):
    if not keep:
        shutil.rmtree(FILES / name, ignore_errors=True)
    (FILES / name).mkdir(parents=True, exist_ok=True)
    return FILES / name


def located(keys):
    return keys | {"city": str(FILES / "cities" / "town")} if keys.get("city") == "town" else keys


class Policy:
    """`nearest`, and now and then a vehicle sent to charge, so that queues form."""

    def __init__(self, scenario):
        self.nearest, self.random = make_controller("nearest", scenario), np.random.default_rng(3)
        self.sites = np.flatnonzero(scenario.layout.posts)

    def __call__(self, observation):
        serve, codes, epoch = (np.array(part) for part in self.nearest(observation))
        if self.random.random() < 0.3:
            codes[self.random.integers(len(codes))] = 2 * self.sites[0] + 2
        if self.random.random() < 0.05:
            epoch = observation["time"] + 100.0
        return serve.tolist(), codes.tolist(), float(epoch)


@contextmanager
def town_files():
    """Yield the zones, trips and stations of a made-up town."""
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as scratch:
        zones, trips, stations = (Path(scratch, n) for n in ("z.geojson", "t.csv", "s.csv"))
        features = []
        for zone, west in enumerate((-74.02, -74.0, -73.98), 1):
            east = west + 0.02
            ring = [[west, 40.7], [east, 40.7], [east, 40.72], [west, 40.72], [west, 40.7]]
            geometry = {"type": "Polygon", "coordinates": [ring]}
            features.append({"type": "Feature", "properties": {"id": zone}, "geometry": geometry})
        zones.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        stations.write_text(
            "longitude,latitude,ports,power_kw\n-74.01,40.71,1,7\n-73.97,40.71,2,22\n"
        )
        with trips.open("w", newline="") as file:
            rows = csv.writer(file)
            columns = "pickup_time dropoff_time distance_km origin_zone destination_zone"
            rows.writerow(columns.split())
            for day, rounding_s in ((5, 1), (6, 900), (7, 1)):
                for time_s in np.sort(random.choice(86_400, 400, replace=False)).tolist():
                    start = datetime(2019, 3, day) + timedelta(seconds=time_s - time_s % rounding_s)
                    ends = random.integers(1, 4, 2).tolist()
                    km = round(1.7 * abs(ends[0] - ends[1]) + random.uniform(0.2, 1.2), 2)
                    rows.writerow([start, start + timedelta(seconds=int(km * 200)), km, *ends])
        yield zones, trips, stations


def describe_town(sampled):
    from openhail_core.scenario.city import bundled_cities, load_city

    city = load_city(FILES / "cities" / "town")
    days = {day: city.recorded_trips(datetime.fromisoformat(day).date()) for day in city.days}
    columns = ("time_s", "origin_zone", "destination_zone", "distance_km")
    content = {
        "digest": city.digest,
        "bundled": {name: load_city(folder).digest for name, folder in bundled_cities().items()},
        "days": {day: {name: trips[name] for name in columns} for day, trips in days.items()},
        "scenario": sampled,
        "summary": simulate(located(sampled), "nearest", seed=1).to_dict(),
    }
    write_expected("cities", content)


def capture_scenarios(typed, all_keys, pinned, bundled, **more):
    folder = fresh("scenarios")
    for name, keys in {"typed": typed, **more}.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(keys, default_flow_style=None))
    (folder / "extending.yaml").write_text("extends: typed.yaml\nfleet: {vehicles: 14}\n")
    (folder / "all-keys.json").write_text(json.dumps(load_scenario(all_keys).to_mapping()))
    (folder / "pinned.json").write_text(json.dumps(load_scenario(pinned).pinned().to_mapping()))
    sources = {path.name: path for path in sorted(folder.iterdir())}
    sources |= {name: name for name in bundled}
    content = {
        name: {each: simulate(source, each, seed=1).to_dict() for each in ("nearest", "random")}
        for name, source in sources.items()
    }
    write_expected("scenarios", content)


def has_queue(env, observation):
    return (observation["V"]["type"] == QUEUED).sum() >= 2


def is_halfway(env, observation):
    horizon = env.scenario.horizon
    return observation["time"] >= (horizon.start_s + horizon.end_s) / 2


def capture_snapshots(cases):
    folder, content = fresh("snapshots"), {}
    for name, (keys, dispatcher, is_wanted) in cases.items():
        env = OpenhailEnv(located(keys), dispatcher)
        policy, (observation, _), done = Policy(env.scenario), env.reset(seed=1), False
        while not is_wanted(env, observation):
            observation, _, done, _, _ = env.step(policy(observation))
        (folder / f"{name}.gz").write_bytes(gzip.compress(env.snapshot(), mtime=0))
        case = {"scenario": keys, "dispatcher": dispatcher, "observation": observation, "steps": []}
        case["summary"] = env.summary().to_dict()
        while not done:
            action = policy(observation)
            observation, reward, done, _, info = env.step(action)
            case["steps"].append([action, [observation["time"], reward, info["epoch_type"]]])
        case |= {"last_observation": observation, "last_summary": env.summary().to_dict()}
        content[name] = case
    write_expected("snapshots", content)


class Session:
    """Drives a session over HTTP, and notes each call and its reply."""

    def __init__(self, http, keys, session_id=None, **options):
        self.http, self.calls, self.members = http, [], options.get("num_envs", 1)
        self.is_of_choices = options.pop("is_of_choices", False)
        self.id = session_id or self.send("/v1/sessions", {"scenario": keys, **options})["id"]
        self.path = f"/v1/sessions/{self.id}"
        self.twin = OpenhailEnv(located(keys), options.get("dispatcher"))
        self.policy = Policy(self.twin.scenario)

    def send(self, path, body=None):
        reply = self.http.request("GET" if body is None else "POST", path, json=body)
        return reply.raise_for_status().json()

    def call(self, route, body=None):
        if body is not None:
            body = body | {"number": self.send(self.path)["number"] + 1, "fields": ["time"]}
        reply = self.send(f"{self.path}/{route}", body)
        self.calls.append([f"{self.path}/{route}", body, reply])
        return reply

    def snapshot(self, member=0):
        return self.send(f"{self.path}/snapshot?member={member}")["snapshot"]

    def observe(self, member=0):
        return self.twin.restore(base64.urlsafe_b64decode(self.snapshot(member)))

    def play(self, until=lambda *_: False):
        """Step every member that is still running, until all have ended or `until` holds."""
        while not until(self.twin, self.observe()):
            seen = {member: self.observe(member) for member in range(self.members)}
            parts, end_s = ("serve", "reposition", "epoch"), self.twin.scenario.horizon.end_s
            steps = [
                {"member": member, "action": dict(zip(parts, self.policy(each), strict=True))}
                for member, each in seen.items()
                if each["time"] < end_s
            ]
            if not steps:
                return
            if self.members == 1:
                self.call("step", steps[0])
            else:
                self.call("batch", {"calls": [step | {"op": "step"} for step in steps]})

    def look(self):
        for member in range(self.members):
            self.call(f"observation?member={member}")
            self.call(f"summary?member={member}")


def start_agents(http, scenarios):
    """Yield each agent's name, base URL and episode, and the tool calls that it has yet to make."""
    advance, finish = ("advance", {"epochs": 3}), ("advance", {"epochs": 100})
    orders = ("give_orders", {"orders": [{"vehicles": [0, 1, 2, 3], "to": 0, "charge": True}]})
    plan = {"plan": []}
    fleets = [
        (name, "/openhail", {"scenario": keys, "seed": 1}, [advance, orders][:calls], [finish])
        for name, (keys, calls) in scenarios.items()
    ]
    for name, base, options, made, to_make in [
        *fleets,
        ("agent-rail", "", {"split": "eval", "index": 0}, [("check_plan", plan)], None),
    ]:
        reset = http.post(f"{base}/reset", json=options | {"episode_id": name})
        reset.raise_for_status()
        steps = [
            {"episode_id": name, "action": {"type": "call_tool", "tool_name": t, "arguments": a}}
            for t, a in made + (to_make or [("check_plan", plan), ("submit_plan", plan)])
        ]
        for step in steps[: len(made)]:
            http.post(f"{base}/step", json=step).raise_for_status()
        yield name, base, steps[len(made) :]


def capture_journals(start_sessions, agent_scenarios):
    """Each journal is kept twice: as every call since the opening, and as a snapshot and calls."""
    state, content = fresh("state"), {}
    for suffix, snapshot_every in (("", 20_000), ("-from-snapshot", 7)):
        with (
            tempfile.TemporaryDirectory() as live,
            local_server(
                state_dir=live, cities=FILES / "cities", snapshot_every=snapshot_every
            ) as url,
            httpx.Client(base_url=url, timeout=600, trust_env=False) as http,
        ):
            clients = []
            sessions = dict(start_sessions(http, url, clients))
            agents = [] if suffix else list(start_agents(http, agent_scenarios))
            shutil.copytree(live, state, dirs_exist_ok=True, ignore=shutil.ignore_patterns("lock"))
            for name, session in sessions.items():
                # The last call comes again, as from a client that never got its reply.
                del session.calls[:-1]
                session.look()
                if not session.is_of_choices:
                    session.play()
                    session.look()
                if name == "plain":
                    session.call("reset", {})
                    session.look()
                content[name + suffix] = {"id": session.id, "calls": session.calls}
            for name, base, steps in agents:
                state_path = f"{base}/state?episode_id={name}"
                calls = [[state_path, None, http.get(state_path).json()]]
                for step in steps:
                    reply = http.post(f"{base}/step", json=step).raise_for_status().json()
                    calls.append([f"{base}/step", step, {k: reply[k] for k in ("reward", "done")}])
                content[name] = {"calls": calls}
            for client in clients:
                client.close()
    write_expected("journals", content)


def capture_checkpoints():
    from openhail_core.learning.settings import Settings
    from openhail_core.learning.training import Training

    path = fresh("checkpoints") / "policy.npz"
    settings = {"iterations": 3, "vehicles_per_batch": 20, "validation_seeds": 1}
    with tempfile.TemporaryDirectory() as scratch:
        live = Path(scratch, path.name)
        training = Training({"small": PLAIN}, live, Settings(**settings), device="cpu")
        training.run(lambda header: header.iteration == 2)
        shutil.copy(live, path)
        header = training.run()
    summary = simulate(PLAIN, make_controller("ppo", PLAIN, checkpoint=path), seed=1)
    content = {"scenario": PLAIN, "settings": settings, "summary": summary.to_dict()}
    content["resumed"] = header.model_dump(include={"iteration", "episodes", "decisions"})
    write_expected("checkpoints", content)


def capture_experiment():
    from openhail_core.experiments.runner import run_experiment
    from openhail_core.experiments.statistics import summarise

    folder = fresh("experiment")
    config = {
        "version": 1,
        "scenario": PLAIN,
        "controllers": ["random", {"name": "nearest", "options": {"low_soc": 0.4}}],
        "seeds": [1, 2],
        "vary": {"fleet.vehicles": [8, 10]},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(config, default_flow_style=None))
    with tempfile.TemporaryDirectory() as out:
        results = run_experiment(folder / "study.yaml", out, workers=1)
        for name in ("results.json", "journal.sqlite"):
            shutil.copy(Path(out, name), folder)
        more = run_experiment(folder / "study.yaml", out, workers=1, changes={"seeds": [1, 2, 3]})
    content = {
        "statistics": [row for row in summarise(results) if row["metric"] == "reward"],
        "rewards_of_three_seeds": [row["reward"] for row in more.rows],
    }
    write_expected("experiment", content)


def capture_rail(run_and_store):
    from openhail_rail import load_pack
    from openhail_rail.entrants import built_in_entrant
    from openhail_rail.pack import write_pack
    from openhail_rail.solutions import load_solutions, write_solutions

    folder, shipped = fresh("rail"), load_pack()
    splits = {"eval": shipped.tasks("eval")[:2], "train": shipped.tasks("train")[:1]}
    write_pack(folder, shipped.line, splits)
    plans = load_solutions(shipped.folder)
    write_solutions(folder, {t.task_id: plans[t.task_id] for s in splits.values() for t in s})
    for name in ("course.json", "groningen-leeuwarden.yaml"):
        shutil.copy(shipped.folder / name, folder)
    pack = load_pack(folder)
    for name in ("greedy", "optimum"):
        run_and_store(built_in_entrant(name, pack), pack, "eval", folder / "results")


def capture_interface(documented, with_all):
    import interface

    from openhail_core.controllers.registry import BUILT_IN
    from openhail_core.experiments.config import Config
    from openhail_core.scenario.loading import bundled_scenarios
    from openhail_server.settings import Settings

    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("examples/*.py")]
    code = re.findall(r"```.*?```|`.*?`", "".join(page.read_text() for page in pages), re.DOTALL)
    words = set(re.findall(r"\w+", " ".join(code)))
    names = documented.split()
    for module in with_all.split():
        exported = importlib.import_module(module).__all__
        names += [f"{module}:{name}" for name in exported if name in words]
    for name in list(names):
        # A member counts if OpenHail defines it and the docs name it.
        for base in getattr(pkgutil.resolve_name(name), "__mro__", ()):
            if base.__module__.startswith("openhail"):
                names += [f"{name}.{m}" for m in vars(base) if m in words and m[0] != "_"]
    with local_server() as url, httpx.Client(base_url=url, trust_env=False) as http:
        routes = interface.routes(http)
    content = {
        "names": {name: interface.describe_name(name) for name in sorted(names)},
        "controllers": {
            name: interface.parameters(pkgutil.resolve_name(home))
            for name, home in BUILT_IN.items()
        },
        "commands": interface.commands(),
        "routes": routes,
        "scenario keys": interface.settings_keys(openhail_core.Scenario),
        "experiment keys": interface.settings_keys(Config),
        "server settings": interface.settings_keys(Settings),
        "scenarios": sorted(bundled_scenarios()),
    }
    write_expected("interface", content)


def main(commit, parts):
    if commit != COMMIT:
        sys.exit(f"This Python imports OpenHail from {CHECKOUT}, which is not commit {commit}.")
    for part in sys.argv[1:] or parts:
        parts[part]()
        print(f"Wrote {part}.", flush=True)
