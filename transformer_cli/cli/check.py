from transformer_cli.cli.failures import plugin_traceback
from transformer_cli.cli.options import Format, FormatOption, Plugins
from transformer_cli.errors import InputError, WorkError
from transformer_cli.provenance import registry
from transformer_cli.views.console import counted, show_json


def check(plugins: Plugins = None, format: FormatOption = Format.table) -> None:
    """Test the parts that a plug-in registers, without training."""
    if not plugins:
        raise InputError("Name the file to check: --plugin FILE.")
    parts = [part for part, file in registry.PARTS.items() if file.name in map(str, plugins)]
    if not parts:
        raise InputError(
            "That registers nothing. Put @register_task, @register_attention or "
            "@register_positions above each part."
        )

    from transformer_cli.plugins.checks import check_part
    from transformer_cli.views.checks import show_verdict

    failed = 0
    for key, name in parts:
        verdict = check_part(key, name, lambda error: "\n".join(plugin_traceback(error)))
        (show_json if format == "json" else show_verdict)(verdict)
        failed += not verdict.passed
    if failed:
        raise WorkError(f"{counted(failed, 'part')} broke a rule.")
