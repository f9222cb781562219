"""What a model read and wrote in one attempt. Each transcript is a file beside the results."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from openhail_rail.stored import Frozen, Stored, file_stem, read_stored, write_stored

Ending = Literal["submitted", "out_of_turns", "context_overflow"]
TranscriptName = Annotated[str, Field(pattern=r"^[^/\\:\x00]+\.json$")]
# The `finish_reason` of a tool call that the endpoint could not parse. The message has its `error`.
UNPARSED = "unparsed_tool_call"
_FOLDER = "transcripts"


class Usage(Frozen):
    """The tokens are summed over requests, and are None if the endpoint did not count them."""

    replies: int = 0
    truncated_replies: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None

    def __add__(self, other: "Usage") -> "Usage":
        totals = {}
        for (name, mine), (_, theirs) in zip(self, other, strict=True):
            totals[name] = mine if theirs is None else (mine or 0) + theirs
        return Usage(**totals)


class Reply(Frozen):
    """A model's message as it came, which the conversation may hold in a repaired form."""

    message: dict[str, Any]
    finish_reason: str | None
    input_tokens: int | None
    output_tokens: int | None

    @property
    def truncated(self) -> bool:
        return self.finish_reason == "length"


class Transcript(Stored):
    """`messages` are in OpenAI's chat format. Each one by the assistant has one of `replies`."""

    task_id: str
    ending: Ending
    note: str | None
    messages: tuple[dict[str, Any], ...]
    replies: tuple[Reply, ...]

    @property
    def usage(self) -> Usage:
        each = (
            Usage(
                replies=1,
                truncated_replies=int(reply.truncated),
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
            )
            for reply in self.replies
        )
        return sum(each, Usage())


def write_transcript(transcript: Transcript, folder: Path, entrant: str) -> str:
    """Return the file's name. It includes a hash of the content, so no other is overwritten."""
    digest = hashlib.sha256(transcript.model_dump_json().encode()).hexdigest()[:12]
    name = f"{file_stem(entrant, transcript.task_id)}.{digest}.json"
    write_stored(transcript, folder / _FOLDER / name)
    return name


def load_transcript(folder: Path | str, name: str) -> Transcript:
    """Read the transcript that an attempt in this folder of results names."""
    return read_stored(Transcript, Path(folder) / _FOLDER / name)
