"""`openhail rail eval --model` against each way in which models and endpoints misbehave."""

import json
import threading
import time

import pytest

from openhail_rail import MalformedPlanError, load_pack, load_results, load_transcript
from openhail_rail import endpoint as asking
from openhail_rail.answers import find_plan
from tests.rail.helper import command, command_json
from tests.rail.stand_in import HANG_UP, OPTIMAL, Raw, calling, saying, submitting

PACK = load_pack()
FIRST, SECOND = PACK.task_ids("eval")[:2]
AT_ONCE = {"Retry-After": "0"}


@pytest.fixture
def play(endpoint, capsys):
    def play_first_task(script, *words):
        endpoint.script += script
        return command_json(capsys, *endpoint.words, "--limit", 1, *words)

    return play_first_task


def answers(endpoint):
    return [m["content"] for m in endpoint.requests[-1]["messages"][2:] if m["role"] != "assistant"]


def test_a_model_reads_compact_text_and_its_transcript_is_kept(play, endpoint, tmp_path):
    script = [calling("get_situation", ""), calling("check_plan", {"plan": []}), submitting(FIRST)]
    printed = play(script, "--api-key", "secret")
    assert (printed["mean_reward"], printed["legal"], printed["at_optimum"]) == (1.0, 1, 1)
    # The stand-in counts 100 tokens for each message sent, and 7 for a reply.
    usage = {"replies": 3, "truncated_replies": 0, "input_tokens": 1200, "output_tokens": 21}
    assert printed["usage"] == usage
    assert endpoint.addressed == ("/v1/chat/completions", "Bearer secret")
    last = endpoint.requests[-1]
    assert last.keys() == {"model", "messages", "tools"} and len(last["tools"]) == 3
    situation, check = answers(endpoint)
    assert "Set S1 must_end_at GN" in situation and check.startswith("Not legal. Cost 1367")
    transcript = load_transcript(tmp_path, load_results(tmp_path)[0].attempts[0].transcript)
    assert list(transcript.messages[:-2]) == last["messages"]
    assert (transcript.ending, transcript.replies[-1].message) == ("submitted", script[-1])
    assert not any("secret" in path.read_text() for path in tmp_path.rglob("*.json"))


def test_an_endpoint_needs_neither_a_key_nor_a_count_of_tokens(play, endpoint):
    printed = play([submitting(FIRST) | {"usage": None}])
    assert (printed["mean_reward"], printed["usage"]["input_tokens"]) == (1, None)
    assert endpoint.addressed[1] is None


@pytest.mark.parametrize("url", ["localhost:11434/v1", " ", "http://127.0.0.1:port/v1"])
def test_a_base_url_that_is_none_is_refused(url, tmp_path, capsys):
    status, _, errors = command(
        capsys, "eval", "--model", "m", "--base-url", url, "--out", tmp_path
    )
    assert status == 1 and url in errors


def test_an_overload_and_a_dropped_connection_are_retried(play):
    assert play([HANG_UP, Raw(529, headers={"Retry-After": "0.01"}), submitting(FIRST)])["legal"]


def test_a_retry_waits_as_long_as_the_endpoint_asks(play):
    asked_s = []

    def at(answer):
        return lambda _: asked_s.append(time.monotonic()) or answer

    play([at(Raw(429, headers={"Retry-After": "1.2"})), at(submitting(FIRST))])
    assert asked_s[1] - asked_s[0] >= 1.2


def broken_off(**choice):
    return Raw(200, {"choices": [{"message": saying("Let me"), **choice}]}, AT_ONCE)


@pytest.mark.parametrize(
    "failure",
    [
        broken_off(finish_reason="error"),
        broken_off(finish_reason="error", error={"code": 502, "message": "Provider went away."}),
        broken_off(finish_reason="insufficient_system_resource"),
        broken_off(finish_reason=None, message=saying("")),
        Raw(200, {"error": {"code": 429, "message": "Slow down."}}, AT_ONCE),
        Raw(429, {"error": {"message": "Over the maximum number of tokens a minute."}}, AT_ONCE),
    ],
)
def test_a_providers_failure_costs_no_turn_and_stops_the_run_if_it_lasts(
    endpoint, tmp_path, capsys, failure
):
    words = *endpoint.words, "--limit", 2, "--max-turns", 1
    endpoint.script += [failure, submitting(FIRST), *[failure] * (1 + asking.RETRIES)]
    status, _, errors = command(capsys, *words)
    assert status == 1 and "repeat the command" in errors and not endpoint.script
    assert load_results(tmp_path) == []
    endpoint.script.append(submitting(SECOND))
    assert command_json(capsys, *words)["mean_reward"] == 1


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (Raw(413, {"error": {"type": "tokens", "code": "rate_limit_exceeded"}}), "rate limit"),
        (Raw(200, {"error": {"code": 402, "message": "Out of credits."}}), "402"),
    ],
)
def test_a_limit_of_the_account_stops_the_run_and_keeps_it(endpoint, capsys, refusal, words):
    endpoint.script += [submitting(FIRST), calling("get_situation", ""), refusal]
    status, _, errors = command(capsys, *endpoint.words, "--limit", 2)
    assert status == 1 and words in errors and len(endpoint.requests) == 3
    endpoint.script.append(submitting(SECOND))
    assert command_json(capsys, *endpoint.words, "--limit", 2)["mean_reward"] == 1


@pytest.mark.parametrize(
    "garbled",
    [
        Raw(500, {"error": {"message": "error parsing tool call: raw='{oops context window'"}}),
        Raw(400, {"error": {"code": "tool_use_failed", "failed_generation": "{oops"}}),
        Raw(500, {"error": {"message": "Failed to parse tool call arguments as JSON: {oops"}}),
    ],
    ids=["ollama", "groq", "llama.cpp"],
)
def test_a_call_that_the_endpoint_cannot_parse_costs_a_turn_and_is_told(play, endpoint, garbled):
    printed = play([garbled, garbled, submitting(FIRST)], "--max-turns", 2)
    assert (printed["mean_reward"], printed["usage"]["replies"]) == (0, 2)
    assert len(endpoint.requests) == 2 and "{oops" in answers(endpoint)[0]


def test_empty_or_missing_reasoning_goes_back_to_an_endpoint_that_sends_it(play, endpoint):
    script = [calling("get_situation", "", reasoning_content="", annotations=[]), saying("So.")]
    play([*script, submitting(FIRST)])
    echoed = [each for each in endpoint.requests[-1]["messages"] if each["role"] == "assistant"]
    assert [each["reasoning_content"] for each in echoed] == ["", ""]
    assert "annotations" not in echoed[0]


def test_a_slow_model_is_asked_once_and_the_message_names_the_time_out(endpoint, capsys):
    given_up = threading.Event()
    endpoint.script.append(lambda _: given_up.wait(60) and HANG_UP)
    status, _, errors = command(capsys, *endpoint.words, "--timeout-s", 0.3)
    given_up.set()
    assert status == 1 and "did not answer in 0.3 s" in errors and "--timeout-s" in errors
    assert "Cannot reach" not in errors and len(endpoint.requests) <= 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("{oops", "not valid JSON: Expecting property name"),
        ('{"plan": NaN}', "not valid JSON"),
        ("[" * 5000, "not valid JSON"),
        ('[{"train": "1"}]', "not a JSON object"),
        ('{"plan": [{"train": "\\ud83d"}]}', "there is no train '?'"),
        ('{"plan": [{"train": "\ud83d"}]}', "there is no train '?'"),
    ],
    ids=["garbled", "nan", "deep", "list", "escaped surrogate", "surrogate"],
)
def test_bad_arguments_go_back_as_valid_json_with_what_was_wrong(play, endpoint, arguments, words):
    assert play([calling("check_plan", arguments), submitting(FIRST)])["mean_reward"] == 1
    assert words in answers(endpoint)[0]


def test_odd_replies_are_repaired_and_reasoning_goes_back(play, endpoint):
    nameless = saying(None, tool_calls=[{"function": {"name": "get situation!"}}])
    script = [saying("half \ud83d", reasoning_content="hm"), saying(None), nameless]
    assert play([*script, submitting(FIRST)])["mean_reward"] == 1
    assert endpoint.requests[-1]["messages"][2] == saying("half ?", reasoning_content="hm")
    assert "There is no tool 'get situation!'" in answers(endpoint)[2]


@pytest.mark.parametrize("reply", [saying("Thinking."), calling("get_situation", "{}")])
def test_a_model_that_never_submits_is_warned_and_scores_zero(play, endpoint, tmp_path, reply):
    assert play([reply] * 13)["mean_reward"] == 0
    assert len(endpoint.requests) == 12
    assert ["last turn" in answer for answer in answers(endpoint)] == [False] * 10 + [True]
    (attempt,) = load_results(tmp_path)[0].attempts
    assert (attempt.plan, attempt.ending) == (None, "out_of_turns")


def test_truncated_replies_are_reported_to_the_model_and_the_user(endpoint, capsys):
    endpoint.script += [calling("check_plan", '{"plan": [', finish_reason="length")]
    endpoint.script += [submitting(FIRST)]
    settings = "--limit", 1, "--max-tokens", 50, "--temperature", 0
    printed = command(capsys, *endpoint.words, *settings)[1]
    assert "Replies: 2, of which 1 truncated. Tokens: 600 in, 14 out." in printed
    assert "cut off" in answers(endpoint)[0]
    assert (endpoint.requests[0]["max_tokens"], endpoint.requests[0]["temperature"]) == (50, 0)


def test_the_cap_takes_its_newer_name_where_the_endpoint_asks(play, endpoint):
    refusal = {"error": {"message": "Use 'max_completion_tokens' instead."}}
    play([Raw(400, refusal), submitting(FIRST)], "--max-tokens", 50)
    caps = [{k: v for k, v in body.items() if "tokens" in k} for body in endpoint.requests]
    assert caps == [{"max_tokens": 50}, {"max_completion_tokens": 50}]


@pytest.mark.parametrize(
    "refusal",
    [
        Raw(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}}),
        Raw(400, {"error": {"type": "exceed_context_size_error", "n_ctx": 4096}}),
        Raw(400, {"message": "This model's maximum context length is 4096 tokens."}),
        Raw(400, {"error": {"message": "prompt is too long: 9000 tokens > 8000 maximum"}}),
        Raw(200, {"error": {"message": "Your input exceeds the context window."}}),
        Raw(413),
    ],
)
def test_an_overflow_is_recorded_and_the_run_goes_on(endpoint, tmp_path, capsys, refusal):
    endpoint.script += [calling("get_situation", ""), refusal, submitting(SECOND)]
    status, printed, _ = command(capsys, *endpoint.words, "--limit", 2)
    assert status == 0 and "overflowed in 1 of 2" in printed and "OLLAMA_CONTEXT_LENGTH" in printed
    attempts = load_results(tmp_path)[0].attempts
    assert [(a.ending, a.reward) for a in attempts] == [("context_overflow", 0), ("submitted", 1)]


@pytest.mark.parametrize(("tokens", "is_too_short"), [(4000, True), (30_000, False)])
def test_an_overflow_counts_against_the_model_only_in_the_advised_context(
    play, tmp_path, tokens, is_too_short
):
    usage = {"prompt_tokens": tokens, "completion_tokens": 1}
    play([calling("get_situation", "", usage=usage), Raw(413)])
    assert load_results(tmp_path)[0].attempts[0].lacked_context == is_too_short


def test_reasoning_that_a_template_leaves_out_is_no_dropped_message(play, tmp_path):
    capped = {"usage": {"prompt_tokens": 4096, "completion_tokens": 1}}
    play([saying("So.", reasoning_content="hm") | capped, submitting(FIRST) | capped])
    assert not load_results(tmp_path)[0].attempts[0].lacked_context


def test_an_endpoint_that_silently_drops_messages_is_noticed(play, tmp_path):
    capped = {"usage": {"prompt_tokens": 4096, "completion_tokens": 1}}
    with pytest.warns(UserWarning, match="dropping.*OLLAMA_CONTEXT_LENGTH"):
        play([calling("get_situation", "") | capped, submitting(FIRST) | capped])
    assert load_results(tmp_path)[0].attempts[0].lacked_context


@pytest.mark.parametrize("body", ["<html>", {"choices": []}, {"choices": [{"message": "hi"}]}])
def test_what_is_no_completion_stops_the_run(endpoint, capsys, body):
    endpoint.script.append(Raw(200, body))
    status, _, errors = command(capsys, *endpoint.words)
    assert status == 1 and "sent no chat completion" in errors


def test_rollouts_are_played_at_once_and_averaged_within_each_task(endpoint, tmp_path, capsys):
    all_asking, solved = threading.Barrier(4), [FIRST]

    def answer(body):
        all_asking.wait(60)
        is_first = PACK.view(FIRST)["description"] in body["messages"][1]["content"]
        try:
            return submitting(solved.pop()) if is_first else submitting(SECOND)
        except IndexError:
            return saying("No idea.")

    endpoint.script += [answer] * 4
    words = "--limit", 2, "--rollouts", 2, "--parallel", 4, "--max-turns", 1
    printed = command_json(capsys, *endpoint.words, *words)
    assert [printed[key] for key in ("tasks", "rollouts", "legal", "mean_reward")] == [
        2,
        2,
        3,
        0.75,
    ]
    played = [(each.task_id, each.rollout) for each in load_results(tmp_path)[0].attempts]
    assert played == [(FIRST, 0), (FIRST, 1), (SECOND, 0), (SECOND, 1)]


def test_without_tools_a_model_is_given_the_situation_and_answers_with_a_plan(play, endpoint):
    script = [
        "Let me think.",
        '[{"train": "0"}]',
        f"So:\n```json\n{json.dumps(OPTIMAL[FIRST])}\n```",
    ]
    assert play(map(saying, script), "--no-tools")["mean_reward"] == 1
    last = endpoint.requests[-1]
    rules, situation = (message["content"] for message in last["messages"][:2])
    assert "tools" not in last and "submit_plan" not in rules and "Set S1" in situation
    missing, malformed = answers(endpoint)
    assert "No plan was found" in missing and "no train '0'" in malformed


@pytest.mark.parametrize(
    "reply",
    [
        "PLAN",
        "```\nPLAN\n```",
        "```JSON\r\nPLAN",
        'Here [see rule 1] it is: {"plan": PLAN}. An empty plan [] would be illegal.',
        'Not [{"train": "2"}], nor [{train}], but PLAN',
        '```json\nPLAN\n```\nI also tried [{"train": "2"}].',
        '<think>```\n[{"train": "2"}]\n```</think>PLAN',
    ],
)
def test_the_plan_is_found_fenced_or_not(reply):
    plan = [{"train": "1", "hold": {"GK": "08:36"}}]
    assert find_plan(reply.replace("PLAN", json.dumps(plan, indent=1))) == plan
    assert find_plan("I change nothing: [ ]") == []


@pytest.mark.parametrize(
    "reply",
    [
        '[{"train": "1"}] is wrong. Better: [{"train": "2"',
        '[{"train": "1", "hold": [],}]',
        '<think>Perhaps [{"train": "1"}]',
        '[{"a":' * 50_000,
    ],
    ids=["cut off", "garbled", "still thinking", "deep"],
)
def test_a_draft_or_a_part_of_a_broken_plan_is_not_submitted(reply):
    with pytest.raises(MalformedPlanError):
        find_plan(reply)
