"""An agent on LangGraph: echo "Who manages Ada?" | python graph.py"""

from directory import PROMPT, TOOLS
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def answer(question, base_url=None, api_key=None):
    server = {"base_url": base_url, "api_key": api_key} if base_url else {}
    model = ChatOpenAI(model="gpt-4.1", **server).bind_tools(TOOLS)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(TOOLS))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile().invoke({"messages": [("system", PROMPT), ("user", question)]})["messages"][-1].content


if __name__ == "__main__":
    print(answer(input()))
