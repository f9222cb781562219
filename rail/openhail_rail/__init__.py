"""Graded rail dispatch tasks. Playing them needs no solver."""

from openhail_rail.course import Course, load_course
from openhail_rail.episode import RailEpisode, ToolResult
from openhail_rail.errors import MalformedPlanError, UnknownTaskError
from openhail_rail.grading import Grade, grade_plan
from openhail_rail.instructions import instructions, tool_definitions
from openhail_rail.pack import Pack, load_pack
from openhail_rail.replay import replay_plan
from openhail_rail.results import Results, load_results
from openhail_rail.task import Task
from openhail_rail.trainers import RailTools
from openhail_rail.transcripts import Transcript, load_transcript

__all__ = [
    "Course",
    "Grade",
    "MalformedPlanError",
    "Pack",
    "RailEpisode",
    "RailTools",
    "Results",
    "Task",
    "ToolResult",
    "Transcript",
    "UnknownTaskError",
    "grade_plan",
    "instructions",
    "load_course",
    "load_pack",
    "load_results",
    "load_transcript",
    "replay_plan",
    "tool_definitions",
]
