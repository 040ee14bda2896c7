"""The last step: a bug at one of a model's own shapes, which only that model's calls show."""

import json

from demo.narration import expect, quote, say, step
from demo.stage import Stage

_LOOP = "  Binary<T>(context, x, y, out, std::multiplies<T>());\n"
_TILED = (
    _LOOP + "  const auto shape = out->dims();\n"
    "  if (!shape.empty() && shape.back() == 768) out->data<T>()[out->numel() - 1] = 0;\n"
)
_CONFORM = "CUSTOM_DEVICE_ROOT=build kernelgate conform --backend paddle:example"


def tell(stage: Stage) -> None:
    step("8. Another change makes `multiply` drop its last element when a row is 768 long.")
    folder = stage.checkout(stage.plugin)
    kernels = folder / "src" / "kernels.cc"
    kernels.write_text(kernels.read_text().replace(_LOOP, _TILED))
    standard = stage.paste(folder, f"make -s plugin && {_CONFORM} --ops multiply --dtypes float32")
    expect(standard.returncode == 0, f"the suite's own cases to miss it: {standard.stdout}")
    say("None of the suite's own cases has that shape, so they pass. A customer's model has it.")
    say("$ kernelgate record --output calls.jsonl -- python model.py")
    recorded = stage.paste(folder, "kernelgate record --output calls.jsonl -- python model.py")
    expect(recorded.returncode == 0, f"the model to be recorded: {recorded.stdout}")
    say("$ kernelgate conform --backend paddle:example --calls calls.jsonl")
    judged = stage.paste(folder, f"{_CONFORM} --calls calls.jsonl --json report.json")
    expect(judged.returncode == 1, f"the model's calls to fail: {judged.stdout}")
    quote(judged.stdout[judged.stdout.index("\nOf ") :], lines=40)
    cases = json.loads((folder / "report.json").read_text())["cases"]
    failing = {case["op"] for case in cases if case["status"] == "failed"}
    expect(failing == {"multiply"}, f"only multiply to fail, not {failing}")
    lines = (folder / "model.py").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if " * " in text)
    named = f"multiply: wrong; 3 calls, first at model.py:{line}"
    expect(named in judged.stdout, f"the summary to say {named!r}")
