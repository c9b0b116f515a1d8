"""The team of in-toolhand.ts in the OpenAI Agents SDK, on a scripted model."""

import asyncio
import itertools
from dataclasses import dataclass, field

from agents import Agent, RunConfig, RunContextWrapper, Runner, SQLiteSession, StopAtTools, UserError
from agents import function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.tool_context import ToolContext

from signatures import SIGNATURES

set_tracing_disabled(True)
ids = itertools.count()


async def schemas(strict=False):
    def describe(function):
        try:
            tool = function_tool(function, strict_mode=strict)
        except UserError as error:
            return {"error": type(error).__name__}
        return {"description": tool.description, "parameters": tool.params_json_schema}

    return {function.__name__: describe(function) for function in SIGNATURES}


@dataclass
class Shopper:
    name: str = "Sam"
    basket: list[str] = field(default_factory=list)


@function_tool
async def add(ctx: RunContextWrapper[Shopper], product: str, delay: float = 0):
    await asyncio.sleep(delay)
    ctx.context.basket.append(product)
    return f"Added {product}."


@function_tool
def introspect(ctx: ToolContext[Shopper]):
    return f"{ctx.tool_name} {ctx.tool_call_id} {ctx.tool_arguments} {ctx.usage.requests}"


@function_tool
def double(n: int):
    return str(n * 2)


@function_tool
def stock():
    return {"mug": 2, "sale": True}


@function_tool
def crash():
    raise RuntimeError("password=hunter2")


@function_tool
def hours():
    return "9 to 5"


def desk_instructions(ctx: RunContextWrapper[Shopper], _agent):
    return f"Serve {ctx.context.name}, who has {len(ctx.context.basket)} products."


billing = Agent(name="Billing", instructions="Handle invoices.{topic?}", tools=[add])
researcher = Agent(name="Researcher", instructions="Find facts.", tools=[add])
desk = Agent(
    name="Desk",
    instructions=desk_instructions,
    tools=[add, introspect, double, stock, crash, hours, researcher.as_tool("Researcher", "Finds facts.")],
    handoffs=[billing],
    tool_use_behavior=StopAtTools(stop_at_tool_names=["hours"]),
)


def step(reply):
    if isinstance(reply, str):
        return [assistant_message(reply, item_id=f"message_{next(ids)}")]
    return [function_call(call["name"], call["arguments"], call_id=call["id"]) for call in reply]


def line(item):
    if item.get("type") == "function_call":
        return f"call: {item['name']}"
    if item.get("type") == "function_call_output":
        return f"result: {item['output']}"
    content = item["content"]
    return f"{item['role']}: {content if isinstance(content, str) else ''.join(part['text'] for part in content)}"


async def play(turns):
    context, sessions, history, seen = Shopper(), {}, [], []
    for turn in turns:
        model = ScriptedModel(map(step, turn["script"]))
        message = turn.get("input", "Hello")
        name = turn.get("session")
        try:
            result = await Runner.run(
                desk,
                [*history, {"role": "user", "content": message}] if turn.get("continues") else message,
                context=context,
                session=name and sessions.setdefault(name, SQLiteSession(name)),
                run_config=RunConfig(model=model),
            )
            history = result.to_input_list()
            end = {"output": result.final_output, "lastAgent": result.last_agent.name}
        except Exception as error:
            end = {"error": type(error).__name__}
        requests = [
            {
                "instructions": call.system_instructions,
                "items": [line(item) for item in call.input],
                "tools": [tool.name for tool in call.tools] + [handoff.tool_name for handoff in call.handoffs],
            }
            for call in model.calls
        ]
        seen.append({**end, "requests": requests, "basket": list(context.basket)})
    return seen
