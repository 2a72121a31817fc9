"""A LangGraph agent whose memory holds only what people saw.

    pip install langgraph langgraph-checkpoint-sqlite
    AGENT_TOKEN=... python3 examples/langgraph_agent.py

Each call runs in a checkpointer thread of its own, named after its `turn`, and reads the session's
other threads for its past. So no two runs ever write one thread, and dropping a call is deleting its
thread. One thread for each session would go wrong when an overtaken run finishes last, or when two
members of a group write at once.
"""

import os
import sqlite3
import threading
from dataclasses import dataclass
from typing import Any

from agent import DAYS, Handler, commit, serve
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime


@dataclass
class Context:
    """LangGraph does not checkpoint this, so no thread keeps a copy of another's messages."""

    turn: str
    past: list[AnyMessage]


def respond(state: MessagesState, runtime: Runtime[Context]) -> dict[str, list[AIMessage]]:
    """Your own graph goes here. A model would be given `runtime.context.past + state["messages"]`."""
    days = DAYS.findall(str(state["messages"][-1].content))
    if not days:
        earlier = [str(message.content) for message in runtime.context.past if message.type == "human"]
        return {"messages": [AIMessage(f"I remember: {'; '.join(earlier) or 'nothing'}.")]}
    day = days[-1].title()
    print(f"asking to book {day}", flush=True)
    return {"messages": [AIMessage(f"Booked {day}." if commit(runtime.context.turn) else "Not booked.")]}


class Memory:
    """Which threads make up each session, and which turns and sessions are gone for good."""

    def __init__(self, path: str) -> None:
        self.lock = threading.Lock()
        self.saver = SqliteSaver(sqlite3.connect(path, check_same_thread=False))
        self.saver.conn.execute("PRAGMA secure_delete = ON")
        self.saver.setup()
        self.index = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
        self.index.execute("CREATE TABLE IF NOT EXISTS turns (turn TEXT PRIMARY KEY, session TEXT, is_done INT)")
        self.index.execute("CREATE TABLE IF NOT EXISTS gone (id TEXT PRIMARY KEY)")

    def erase(self, ids: list[str]) -> None:
        """Takes turns or sessions. The mark in `gone` catches a run that finishes, or even arrives, later."""
        with self.lock:
            self.index.executemany("INSERT OR IGNORE INTO gone VALUES (?)", [(gone,) for gone in ids])
            self.sweep()

    def begin(self, turn: str, session: str) -> list[str]:
        """Returns the session's other finished turns, oldest first."""
        with self.lock:
            # With safe_to_repeat a turn may come twice. It then starts over.
            self.saver.delete_thread(turn)
            self.index.execute("INSERT OR REPLACE INTO turns VALUES (?, ?, 0)", (turn, session))
            done = self.index.execute("SELECT turn FROM turns WHERE session = ? AND is_done ORDER BY rowid", (session,))
            return [earlier for (earlier,) in done]

    def finish(self, turn: str) -> None:
        with self.lock:
            self.index.execute("UPDATE turns SET is_done = 1 WHERE turn = ?", (turn,))
            self.sweep()

    def sweep(self) -> None:
        """A run that is still going may write its thread again, so its row stays until it has finished."""
        is_gone = "(turn IN gone OR session IN gone)"
        for (turn,) in self.index.execute(f"SELECT turn FROM turns WHERE {is_gone}").fetchall():
            self.saver.delete_thread(turn)
        self.index.execute(f"DELETE FROM turns WHERE is_done AND {is_gone}")


memory = Memory(os.environ.get("MEMORY", "memory.db"))
builder = StateGraph(MessagesState, context_schema=Context)
graph = builder.add_node(respond).add_edge(START, "respond").compile(checkpointer=memory.saver)


def thread(turn: str) -> RunnableConfig:
    return {"configurable": {"thread_id": turn}}


class GraphHandler(Handler):
    def answer(self, call: dict[str, Any]) -> str:
        turn = call["turn"]
        memory.erase(call["dropped"])
        earlier = memory.begin(turn, call["sessionId"])
        past = [message for other in earlier for message in graph.get_state(thread(other)).values.get("messages", [])]
        question = HumanMessage(call["chatInput"], name=call["person"]["id"])
        try:
            state = graph.invoke({"messages": [question]}, thread(turn), context=Context(turn, past))
        finally:
            memory.finish(turn)
            print(f"finished {turn}", flush=True)
        return str(state["messages"][-1].content)

    def forget(self, person: str, sessions: list[str]) -> None:
        memory.erase(sessions)
        print(f"forgot {person}", flush=True)


if __name__ == "__main__":
    serve(GraphHandler)
