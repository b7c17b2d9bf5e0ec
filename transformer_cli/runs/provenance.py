"""The code that a run was trained with, beside the code that is here now."""

from transformer_cli.config.settings import Settings
from transformer_cli.errors import InputError
from transformer_cli.provenance import registry
from transformer_cli.provenance.edits import describe_edits, edited_files
from transformer_cli.runs.migration import format_2_digest
from transformer_cli.runs.record import Plugin, Record


def plugins_for(settings: Settings) -> list[Plugin]:
    return [
        Plugin(part=f"{key}={name}", file=file.name, digest=file.digest)
        for (key, name), file in sorted(registry.PARTS.items())
        if settings.get(key) == name
    ]


def require_plugins(record: Record, run: object) -> None:
    for plugin in record.plugins:
        if not _registered(plugin):
            raise InputError(
                f"{run} needs the plug-in {plugin.file} for {plugin.part}. If you trust that "
                f"file, add --plugin {plugin.file}, or import it in Python."
            )


def other_code(record: Record) -> str | None:
    """How the code differs, if it does."""
    if record.model_edits != edited_files():
        then, now = describe_edits(record.model_edits), describe_edits(edited_files())
        return f"it was trained with other model code ({then}) than today's ({now})"
    for plugin in record.plugins:
        file = _registered(plugin)
        if file and plugin.digest not in (file.digest, format_2_digest(file.code)):
            return f"the plug-in {file.name} has changed since it was trained"
    return None


def _registered(plugin: Plugin) -> registry.PluginFile | None:
    key, _, name = plugin.part.partition("=")
    return registry.PARTS.get((key, name))
