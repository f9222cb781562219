"""The rail tasks as a class with tool methods, which TRL's GRPOTrainer takes as an environment."""

from typing import Any

from openhail_rail.episode import RailEpisode
from openhail_rail.errors import UnknownTaskError
from openhail_rail.pack import Pack

_TASK_KEYS = ("task_id", "split", "index", "seed")


class RailTools:
    """Every public method but `reset` and `get_reward` is a tool, described by its docstring."""

    def __init__(self, pack: Pack | None = None) -> None:
        self.episode = RailEpisode(pack)

    def reset(self, **row: Any) -> str:
        """Start the task that a row of the data set names, and return the rules and the incident.

        `task_id`, `split`, `index` and `seed` choose the task. Other keys, such as `prompt`, are
        the trainer's own.
        """
        choice = {key: row[key] for key in _TASK_KEYS if row.get(key) is not None}
        if row.keys() - {"split"} and not choice.keys() - {"split"}:
            raise UnknownTaskError(
                "The row has no task_id, index or seed, so each rollout would draw a task of its "
                "own, and rewards within a group could not be compared. Give each row a task_id."
            )
        first = self.episode.reset(**choice)
        return f"{first['instructions']}\n{first['description']}"

    def get_reward(self) -> float:
        """Return the submitted plan's reward, or 0 if none was submitted."""
        return self.episode.grade.reward if self.episode.grade else 0.0

    def get_situation(self) -> str:
        """Show the line, the closures, each train's position and timetable, and the train sets."""
        return self.episode.call_tool("get_situation").message

    def check_plan(self, plan: list[dict]) -> str:
        """Simulate a plan, and show its cost, the rules that it breaks and the times that change.

        Args:
            plan: One entry for each changed train.
        """
        return self.episode.call_tool("check_plan", {"plan": plan}).message

    def submit_plan(self, plan: list[dict]) -> str:
        """Submit the final plan. It is graded once, and the episode ends.

        Args:
            plan: One entry for each changed train.
        """
        return self.episode.call_tool("submit_plan", {"plan": plan}).message
