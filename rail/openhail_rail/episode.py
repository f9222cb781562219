"""One agent's attempt at one task, with no knowledge of any transport."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from openhail_core.errors import ResetNeededError, SnapshotError
from openhail_rail.errors import MalformedPlanError, first_problem
from openhail_rail.grading import Grade, check_plan, grade_outcome
from openhail_rail.instructions import MAX_CHECKS, instructions, tool_definitions
from openhail_rail.pack import Pack, load_pack
from openhail_rail.plan import PlanJson, plan_to_json
from openhail_rail.simulation import idle_holds
from openhail_rail.task import Task
from openhail_rail.text import check_text, grade_text, situation_text
from openhail_rail.views import Json, describe_situation, report_outcome


@dataclass(frozen=True)
class ToolResult:
    """A tool's answer: `data`, or else an `error` of OpenEnv's `error_type` for the agent.

    `text` says what `data` does in fewer tokens, for a model to read.
    """

    data: Json | None = None
    error: str | None = None
    error_type: Literal["tool_not_found", "invalid_args", "execution_error"] | None = None
    reward: float = 0.0
    done: bool = False
    metadata: Json = field(default_factory=dict)
    text: str | None = None

    @property
    def message(self) -> str:
        """What to show a model: the text, or the error."""
        return f"Error: {self.error}" if self.error else self.text or json.dumps(self.data)


def _with_checks(data: Json, text: str, checks_left: int) -> ToolResult:
    return ToolResult(
        {**data, "checks_left": checks_left}, text=f"{text}\nChecks left: {checks_left}"
    )


class _Progress(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    task_id: str
    step_count: int = 0
    checks_used: int = 0
    plan: PlanJson | None = None
    grade: Grade | None = None


class RailEpisode:
    """The `rail_ops` environment: reset to a task, then call tools until a plan is submitted."""

    def __init__(self, pack: Pack | None = None) -> None:
        self.pack = pack or load_pack()
        self._started: _Progress | None = None

    @property
    def _progress(self) -> _Progress:
        if self._started is None:
            raise ResetNeededError("No task is under way. Reset first.")
        return self._started

    @property
    def task(self) -> Task:
        return self.pack.task(self._progress.task_id)

    @property
    def plan(self) -> PlanJson | None:
        """The submitted plan, in its standard spelling."""
        return self._progress.plan

    @property
    def grade(self) -> Grade | None:
        return self._progress.grade

    @property
    def done(self) -> bool:
        return self.grade is not None

    def reset(
        self,
        task_id: str | None = None,
        split: str | None = None,
        index: int | None = None,
        seed: int | None = None,
    ) -> Json:
        """Start the task that `Pack.choose` finds, and return the first observation's metadata."""
        task = self.pack.choose(task_id, split, index, seed)
        self._started = _Progress(task_id=task.task_id)
        return {
            **self.pack.view(task.task_id),
            "instructions": instructions(self.pack.line),
            "checks_left": MAX_CHECKS,
        }

    def tools(self) -> list[Json]:
        return tool_definitions()

    def call_tool(self, name: str, arguments: Any = None) -> ToolResult:
        """Run a tool. An agent's mistakes come back as errors, and change only the step count."""
        progress = self._progress
        progress.step_count += 1
        if name not in ("get_situation", "check_plan", "submit_plan"):
            error = f"There is no tool {name!r}. Use get_situation, check_plan or submit_plan."
            return ToolResult(error=error, error_type="tool_not_found", done=self.done)
        if progress.grade is not None:
            error = "The plan has been submitted and graded. Reset to start another episode."
            # For a client that lost the reply to its submission.
            graded = progress.model_dump(include={"plan", "grade"})
            return ToolResult(error=error, error_type="execution_error", done=True, metadata=graded)
        checks_left = MAX_CHECKS - progress.checks_used
        if name == "get_situation":
            return _with_checks(
                describe_situation(self.task), situation_text(self.task), checks_left
            )
        if name == "check_plan" and checks_left <= 0:
            error = f"All {MAX_CHECKS} checks are used. Call submit_plan."
            return ToolResult(error=error, error_type="execution_error")
        if not isinstance(arguments, dict) or "plan" not in arguments:
            error = f'{name} needs the argument "plan", a list. An empty list changes nothing.'
            return ToolResult(error=error, error_type="invalid_args")
        try:
            outcome = check_plan(self.task.problem, arguments["plan"])
        except MalformedPlanError as malformed:
            return ToolResult(error=str(malformed), error_type="invalid_args")
        report = report_outcome(outcome)
        if name == "check_plan":
            progress.checks_used += 1
            holds = idle_holds(self.task.problem, outcome.traffic)
            if idle := [f"{train} at {code}" for train, code in holds]:
                report["holds_without_effect"] = idle
            return _with_checks(report, check_text(outcome, idle), checks_left - 1)
        progress.plan = plan_to_json(self.task.problem, outcome.plan)
        progress.grade = grade = grade_outcome(self.task, outcome)
        return ToolResult(
            {**grade.model_dump(), "broken_rules": report["broken_rules"]},
            reward=grade.reward,
            done=True,
            metadata={"task_id": progress.task_id, "rubric": grade.rubric},
            text=grade_text(grade, outcome),
        )

    def state(self) -> Json:
        """Return the whole state as JSON-able data, which `restore` takes."""
        return self._progress.model_dump(mode="json")

    def restore(self, state: Json) -> None:
        try:
            progress = _Progress.model_validate(state)
        except ValidationError as error:
            raise SnapshotError(f"Not a rail episode's state: {first_problem(error)}") from error
        self.pack.task(progress.task_id)
        self._started = progress
