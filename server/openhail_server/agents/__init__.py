"""Both environments for language-model agents, over OpenEnv and MCP."""
