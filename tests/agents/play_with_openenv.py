"""Plays both environments with OpenEnv's clients, and prints what they saw.

It runs in the environment that `make openenv` builds: URL TOKEN TASK_ID PLAN_JSON.
"""

import asyncio
import json
import sys
from pathlib import Path

from openenv.core.env_server.mcp_types import CallToolAction, ListToolsAction
from openenv.core.generic_client import GenericEnvClient
from openenv.core.mcp_client import MCPToolClient
from openenv.validation.parsers.openenv_yaml import OpenEnvYamlParser


async def play_rail(url, headers, task_id, plan):
    async with MCPToolClient(base_url=url, headers=headers) as env:
        seen = {"tools": [tool.name for tool in await env.list_tools()]}
        seen["reset"] = (await env.reset(task_id=task_id, episode_id="mine")).observation.metadata
        seen["listed"] = len((await env.step(ListToolsAction())).observation.tools)
        seen["situation"] = await env.call_tool("get_situation")
        try:
            await env.call_tool("check_plan", plan=[{"train": "1"}])
        except RuntimeError as error:
            seen["raised"] = str(error)
        refused = await env.step(CallToolAction(tool_name="cheat"))
        seen["error_type"] = refused.observation.error.error_type.value
        seen["check"] = await env.call_tool("check_plan", plan=plan)
        last = await env.step(CallToolAction(tool_name="submit_plan", arguments={"plan": plan}))
        seen["last"] = [last.reward, last.done, last.observation.metadata["rubric"]]
        seen["state"] = (await env.state()).model_dump()
        await env.reset(task_id=task_id, result_format="text")
        seen["text"] = await env.call_tool("check_plan", plan=plan)
    return seen


async def play_fleet(url, headers):
    async with MCPToolClient(base_url=f"{url}/openhail", headers=headers) as env:
        await env.reset(scenario="manhattan-100", seed=5)
        await env.call_tool("give_orders", orders=[{"vehicles": [0], "to": 3}])
        rewards, done = [], False
        while not done:
            step = await env.step(CallToolAction(tool_name="advance"))
            rewards.append(step.reward)
            done = step.done
    return rewards


async def play_generically(url, token, task_id, plan):
    async with GenericEnvClient(base_url=url.replace("//", f"//x:{token}@")) as env:
        await env.reset(task_id=task_id)
        action = {"type": "call_tool", "tool_name": "submit_plan", "arguments": {"plan": plan}}
        return (await env.step(action)).reward


async def main(url, token, task_id, plan_json):
    headers, plan = {"Authorization": f"Bearer {token}"}, json.loads(plan_json)
    return {
        "manifest": OpenEnvYamlParser().parse(Path(__file__).parents[2]).model_dump(mode="json"),
        "rail": await play_rail(url, headers, task_id, plan),
        "fleet": await play_fleet(url, headers),
        "generic": await play_generically(url, token, task_id, plan),
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
