"""Run folders: what they hold, how one is claimed, and how a name finds one."""
