"""`/help`."""

from kernelgate_service.gate.commands import all_commands
from kernelgate_service.gate.commands.base import Call, Command
from kernelgate_service.gate.permissions import described
from kernelgate_service.github import markup
from kernelgate_service.pipelines.patterns import selectors


def explain(call: Call) -> str:
    settings = call.service.settings.repository(call.repository)
    allow = settings.allow if settings else {}
    rows = ["| Command | What it does | Who may |", "|---|---|---|"]
    for command in all_commands():
        who = markup.plain(described(allow.get(command.name, command.who)))
        rows.append(f"| {markup.cell(markup.code(command.usage))} | {command.help} | {who} |")
    names = [*selectors(job.plan for job in call.run.jobs), *call.aliases]
    return "\n".join([*rows, "", f"NAME is one of: {', '.join(map(markup.code, names[:100]))}."])


COMMAND = Command(name="help", usage="/help", help="Shows this table.", handle=explain)
