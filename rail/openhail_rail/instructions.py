"""The rules as an agent reads them, and the definitions of its tools."""

from typing import Any

from openhail_rail.grading import GAP_PADDING, GAP_SCALE, LEGAL_REWARD
from openhail_rail.line import Line
from openhail_rail.task import LOST_STOP_COST, MAX_DELAY_MIN, MAX_NEEDED_DWELL_MIN

MAX_CHECKS = 10

_WITH_TOOLS = f"""\
TOOLS
- get_situation(): the line, the closures, each train's position and timetable, and the train sets.
- check_plan(plan): simulates a plan, giving times, delays, lost stops, broken rules and the cost. \
You have {MAX_CHECKS} checks.
- submit_plan(plan): grades the plan and ends the episode. Without a submission you score 0.
A malformed plan gets a message, and uses up neither a check nor the submission."""

_WITHOUT_TOOLS = """\
YOUR ANSWER
End your reply with your plan as JSON. It is graded at once, and without a plan you score 0. \
A malformed plan gets a message, and you may answer again."""

_INSTRUCTIONS = """\
You dispatch trains on the partly single-track {name} line, where a disruption has just begun. \
Hold, short-turn and cancel trains so that no rule is broken, at the least cost.

{answering}

PLANS
A plan is a JSON list with one entry for each train that changes. For example:
[{{"train": "37413", "to": "HDG"}}, {{"train": "37324", "from": "HDG"}}, \
{{"train": "37419", "hold": {{"GK": "08:36"}}}}, {{"train": "37330", "cancel": true}}]
- "to" ends a run early and "from" starts it further on, only at {turning}, whether or not it is \
due to stop there. One entry may combine "from", "to" and "hold".
- "hold" gives earliest departures, HH:MM, from any stations on the train's way that it has not \
left, also those that it normally passes. {junctions}
- A train under way cannot be cancelled or given "from". It reaches its next station at the time \
shown, whatever the plan says. That includes a stranded train.

HOW TRAINS RUN
- All times are whole minutes; "07:28/07:29" is an arrival and a departure.
- Each train leaves each station as early as it can: not before its timetable, its hold or the \
present time. It takes exactly its timetabled running time to the next station, and waits there \
{dwell} minute if its timetable has a wait. So a delay stays with it to the end of its run.
- No train gives way by itself, not even to a closure. Only your holds keep trains apart, and a \
conflict makes both runs unclean.
- A set works its listed runs in order and never swaps with another set. After a short-turn or a \
cancellation, it goes on with its next run that is not cancelled, {turn} minutes after arriving at \
the earliest (the turning time). So if a run ends early, start the set's next run there with \
"from"; and cancel runs in pairs, out and back.

RULES
1. Opposing trains may not be in the same single-track section at once: {sections}. One may enter \
in the minute that the other leaves. A train held at a station inside a section still occupies it.
2. Trains going the same way between two neighbouring stations must leave at least {headway} \
minutes apart and arrive at least {headway} minutes apart, in the same order.
3. A station holds no more trains than it has tracks. A train takes a track from its arrival \
minute to its departure minute, both included, even if it only passes. So does a set that stands \
between runs. Terminals have room for all. At a "loop" any train may use any track. At a "halt" \
with two tracks, each direction has one, so nobody overtakes there.
4. No train may be between the two stations of a "closed" stretch from its start to its end, \
except a stranded train. A train may wait at those stations, clear the stretch at the start time, \
or enter it at the end time. A "one_track" stretch stays open, but during its period rule 1 \
applies to the whole of it.
5. A run must start where its set is, and each set must end the window at "must_end_at".
6. No train may be more than {max_delay} minutes late at any station.

COST, in stop-minutes, for the stops that trains have not yet left
- 1 for each minute of delay at each stop served: on departure, or on arrival where the run ends.
- {lost} for each timetabled stop not served.
- Lateness handed on: for each set, the minutes by which it is ready (arrival plus turning time) \
after its "next_run" is due to depart, times that run's number of stops.

GRADE
A plan that breaks a rule scores {legal} x the share of runs that it leaves clean. A legal plan \
scores {legal} + {rest:g} x exp(-gap / {scale}), where gap = (cost - optimum) / (optimum - floor + \
{padding}). The optimum is the proven least cost, and scores 1. The floor is what the runs would \
cost if each had the line to itself. Any legal plan beats every illegal one.
"""


def instructions(line: Line, tools: bool = True) -> str:
    junctions = ", ".join(point.code for point in line.points if not point.is_station)
    return _INSTRUCTIONS.format(
        name=line.name,
        answering=_WITH_TOOLS if tools else _WITHOUT_TOOLS,
        turning=", ".join(point.code for point in line.points if point.can_turn),
        junctions=junctions
        and f"A train cannot wait where double track ends between stations ({junctions}): "
        "hold it at the station before.",
        dwell=MAX_NEEDED_DWELL_MIN,
        turn=line.turn_min,
        sections=", ".join("-".join(section.ends) for section in line.single_track) or "none",
        headway=line.headway_min,
        max_delay=MAX_DELAY_MIN,
        lost=LOST_STOP_COST,
        legal=LEGAL_REWARD,
        rest=1 - LEGAL_REWARD,
        scale=GAP_SCALE,
        padding=GAP_PADDING,
    )


def tool_definitions() -> list[dict[str, Any]]:
    """Return each tool's `name`, `description` and `input_schema` (a JSON Schema)."""
    entry = {
        "type": "object",
        "properties": {
            "train": {"type": "string", "description": "The train's number."},
            "from": {"type": "string", "description": "Start the run at this station."},
            "to": {"type": "string", "description": "End the run at this station."},
            "hold": {
                "type": "object",
                "additionalProperties": {"type": "string"},
                "description": 'Earliest departures by station, as in {"GK": "08:36"}.',
            },
            "cancel": {"type": "boolean", "description": "Cancel the whole run."},
        },
        "required": ["train"],
        "additionalProperties": False,
    }
    plan = {"type": "array", "items": entry, "description": "One entry for each changed train."}
    takes_plan = {"type": "object", "properties": {"plan": plan}, "required": ["plan"]}
    return [
        {
            "name": "get_situation",
            "description": "Show the line, the closures, each train's position and timetable, "
            "and the train sets with their runs.",
            "input_schema": {"type": "object", "properties": {}},
        },
        {
            "name": "check_plan",
            "description": "Simulate a plan: each train's times, delay and lost stops, each broken "
            f"rule, and the cost. An episode has {MAX_CHECKS} checks.",
            "input_schema": takes_plan,
        },
        {
            "name": "submit_plan",
            "description": "Submit the final plan. It is graded once, and the episode ends.",
            "input_schema": takes_plan,
        },
    ]
