"""The bodies that /docs fills in, by the name of their type. They work in the order of the page."""

from typing import Any

EXAMPLES: dict[str, dict[str, Any]] = {
    "Open": {"scenario": "manhattan-100"},
    "Reset": {"seed": 1},
    "Step": {"action": {"moves": [{"vehicle": 0, "location": 0}]}},
    "Restore": {"snapshot": "Paste here what the snapshot endpoint gives."},
    "Batch": {"calls": [{"op": "reset", "member": 0, "seed": 1}]},
    "TaskChoice": {"split": "train", "index": 0},
    "FleetChoice": {"scenario": "manhattan-100", "seed": 1},
    "ToolStep": {"action": {"type": "call_tool", "tool_name": "get_situation", "arguments": {}}},
    "EpisodeChoice": {},
    "InSplit": {"split": "train"},
    "AtIndex": {"split": "train", "index": 0},
    "InRange": {"split": "train", "start": 0, "stop": 3},
    "PlanToReplay": {"task": "17063-lwc-hdg-closed", "plan": []},
}
