"""The team of in-toolhand.ts in Google's Agent Development Kit, on a scripted model."""

import asyncio
import json
from tempfile import TemporaryDirectory

from google.adk.agents import LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.artifacts import InMemoryArtifactService
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import AgentTool, FunctionTool, ToolContext
from google.genai.types import Content, FunctionCall, Part

from signatures import SIGNATURES


async def schemas():
    declarations = [FunctionTool(function)._get_declaration() for function in SIGNATURES]
    return {one.name: {"description": one.description, "parameters": one.parameters_json_schema} for one in declarations}


def put(key: str, value: str, tool_context: ToolContext):
    tool_context.state[key] = [value]
    return "Stored."


def push(key: str, value: str, tool_context: ToolContext):
    tool_context.state.get(key).append(value)
    return "Pushed."


def get(key: str, tool_context: ToolContext):
    return ",".join(tool_context.state.get(key, ["unset"]))


async def save(name: str, text: str, tool_context: ToolContext):
    return f"Version {await tool_context.save_artifact(name, Part.from_bytes(data=text.encode(), mime_type='text/plain'))}"


async def load(name: str, tool_context: ToolContext, version: int | None = None):
    part = await tool_context.load_artifact(name, version)
    return part.inline_data.data.decode() if part else "missing"


async def files(tool_context: ToolContext):
    return ",".join(await tool_context.list_artifacts())


def escalate(tool_context: ToolContext):
    tool_context.actions.transfer_to_agent = "Billing"
    return "Escalated."


def hours(tool_context: ToolContext):
    tool_context.actions.skip_summarization = True
    return "9 to 5"


def double(n: int):
    return str(n * 2)


def stock():
    return {"mug": 2, "sale": True}


def crash():
    raise RuntimeError("password=hunter2")


def team(model, basket):
    async def add(product: str, delay: float = 0):
        await asyncio.sleep(delay)
        basket.append(product)
        return f"Added {product}."

    def instructions(ctx: ReadonlyContext):
        return f"Serve Sam, who has {len(basket)} products.{''.join(f' Be {mood}.' for mood in ctx.state.get('mood', []))}"

    researcher = LlmAgent(name="Researcher", model=model, instruction="Find facts.", tools=[add, put, get])
    tools = [add, put, push, get, save, load, files, escalate, hours, double, stock, crash, AgentTool(researcher)]
    billing = LlmAgent(name="Billing", model=model, instruction="Handle invoices.{topic?}", tools=[add])
    return LlmAgent(name="Desk", model=model, instruction=instructions, tools=tools, sub_agents=[billing])


def text_of(response):
    """ADK wraps a result that is not a dict as {"result": ...}."""
    return response["result"] if list(response) == ["result"] else json.dumps(response, separators=(",", ":"))


def line(role, part):
    if part.function_call:
        return f"call: {part.function_call.name}"
    if part.function_response:
        return f"result: {text_of(part.function_response.response)}"
    return f"{'assistant' if role == 'model' else role}: {part.text}"


class ScriptedModel(BaseLlm):
    model: str = "scripted"
    script: list
    requests: list = []

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append({
            "instructions": llm_request.config.system_instruction,
            "items": [line(content.role, part) for content in llm_request.contents for part in content.parts],
            "tools": list(llm_request.tools_dict),
        })
        reply = self.script.pop(0)
        parts = [Part(text=reply)] if isinstance(reply, str) else [
            Part(function_call=FunctionCall(id=call["id"], name=call["name"], args=json.loads(call["arguments"])))
            for call in reply
        ]
        yield LlmResponse(content=Content(role="model", parts=parts))


async def play(turns):
    basket, artifacts, seen = [], InMemoryArtifactService(), []
    with TemporaryDirectory() as folder:
        sessions = SqliteSessionService(f"{folder}/sessions.db")
        for index, turn in enumerate(turns):
            model = ScriptedModel(script=turn["script"])
            runner = Runner(
                app_name="shop",
                agent=team(model, basket),
                session_service=sessions,
                artifact_service=artifacts,
                auto_create_session=True,
            )
            events = runner.run_async(
                user_id=turn.get("user", "sam"),
                session_id=turn.get("session", f"once-{index}"),
                new_message=Content(role="user", parts=[Part(text=turn.get("input", "Hello"))]),
            )
            try:
                last = [event async for event in events if event.is_final_response()][-1]
                part = last.content.parts[0]
                end = {"output": part.text or text_of(part.function_response.response), "lastAgent": last.author}
            except Exception as error:
                end = {"error": type(error).__name__}
            seen.append({**end, "requests": model.requests, "basket": list(basket)})
    return seen
