"""Middleware for LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    PrivateStateAttr,
)
from langchain_core.messages import AIMessage, ToolMessage, messages_to_dict
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from tacit_client._client import AsyncTacit, Tacit, check_with, refusal
from tacit_client._types import Gate

Outcome = ToolMessage | Command[Any]


class TacitState(AgentState[Any]):
    # Only the model's hook is shown the system prompt and the tools.
    tacit_setting: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]


class TacitMiddleware(AgentMiddleware[TacitState, Any]):
    """Checks each tool call against the whole history. List it last, so that it sees what runs."""

    state_schema = TacitState

    def __init__(self, client: Tacit | AsyncTacit | None = None) -> None:
        self.client = client or Tacit()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        return _with_setting(request, handler(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        return _with_setting(request, await handler(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Outcome]
    ) -> Outcome:
        if not isinstance(self.client, Tacit):
            raise TypeError("an AsyncTacit needs ainvoke or astream; pass a Tacit to use invoke")
        return _blocked(request, self.client.check(*_history(request))) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Outcome]]
    ) -> Outcome:
        gate = await check_with(self.client, *_history(request))
        return _blocked(request, gate) or await handler(request)


def _with_setting(
    request: ModelRequest[Any], response: ModelResponse[Any]
) -> ExtendedModelResponse[Any]:
    setting = {
        "system": request.system_message and request.system_message.content,
        "tools": [convert_to_openai_tool(tool) for tool in request.tools],
    }
    return ExtendedModelResponse(response, Command(update={"tacit_setting": setting}))


def _history(request: ToolCallRequest) -> tuple[dict[str, Any], str | None]:
    """The run up to this call, and an id for it."""
    messages, call = list(request.state["messages"]), request.tool_call
    # Other middleware may have changed the call, or answered its siblings.
    if call not in (written := getattr(messages[-1], "tool_calls", [])):
        # Without a result, the call as the model wrote it would be gated too.
        if any(other["id"] == call["id"] for other in written):
            changed = "The call was changed before it ran."
            messages.append(ToolMessage(changed, tool_call_id=call["id"]))
        messages.append(AIMessage(content="", tool_calls=[call]))
    trajectory = {"format": "langchain", "messages": messages_to_dict(messages)}
    return trajectory | request.state.get("tacit_setting", {}), messages[0].id


def _blocked(request: ToolCallRequest, gate: Gate) -> ToolMessage | None:
    if not gate["block"]:
        return None
    call = request.tool_call
    return ToolMessage(refusal(gate), tool_call_id=call["id"], name=call["name"], status="error")
