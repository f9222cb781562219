"""A real model behind a real server. It is too small to plan, so this tests the protocol."""

from pathlib import Path

import httpx2
import pytest
from huggingface_hub import snapshot_download

from openhail_rail import load_results, load_transcript
from tests.programs import require_program
from tests.rail.helper import command_json
from tests.rail.real_model import FILES, MODEL, convert, serving

CONTEXT_TOKENS = 2048


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    program = require_program("llama-server")
    try:
        folder = Path(snapshot_download(MODEL, allow_patterns=FILES))
    except (OSError, httpx2.HTTPError) as error:
        pytest.skip(f"{MODEL} cannot be downloaded: {error}")
    model = tmp_path_factory.mktemp("model") / "model.gguf"
    convert(folder, model)
    with serving(program, model, CONTEXT_TOKENS) as base_url:
        yield base_url
    model.unlink()


@pytest.fixture
def play(url, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    words = "eval", "--model", MODEL, "--base-url", url, "--out", tmp_path, "--temperature", 0
    return lambda *more: command_json(capsys, *words, "--max-tokens", 8, *more)


def test_the_model_plays_a_task_to_its_end_under_a_cap(play, tmp_path):
    usage = play("--limit", 1, "--max-turns", 3)["usage"]
    (attempt,) = load_results(tmp_path)[0].attempts
    assert (attempt.ending, usage["replies"]) == ("out_of_turns", 3)
    assert usage["truncated_replies"] > 0 and 3 <= usage["output_tokens"] <= 3 * 8
    replies = load_transcript(tmp_path, attempt.transcript).replies
    read = [reply.input_tokens for reply in replies]
    assert read == sorted(set(read)) and read[0] > 1000 and sum(read) == usage["input_tokens"]
    assert all(reply.message["content"] for reply in replies)


def test_the_servers_overflow_is_recorded_and_the_run_goes_on(play, tmp_path):
    # Without tools, the first message holds the situation, which does not fit beside the rules.
    assert play("--limit", 2, "--no-tools")["context_overflows"] == 2
    assert all(str(CONTEXT_TOKENS) in each.note for each in load_results(tmp_path)[0].attempts)
