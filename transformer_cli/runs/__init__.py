"""Run folders: what they hold, how they change, and how a config finds one."""
