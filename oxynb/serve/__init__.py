"""Offers a MAS over HTTP: as OpenAI chat models, as A2A agents and as MCP tools."""

from oxynb.serve.app import create_app

__all__ = ["create_app"]
