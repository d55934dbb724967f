"""Runs Codex, Claude Code or Gemini CLI under the agent contract."""
