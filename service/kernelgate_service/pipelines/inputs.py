"""A pipeline's upstream inputs: which job gets which, and whether the service may fetch them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from kernelgate_service.core.settings import FILE_NAME, Settings
from kernelgate_service.pipelines.document import Document
from kernelgate_service.pipelines.errors import PipelineError, Problem, suggestion
from kernelgate_service.pipelines.language import VendorFile
from kernelgate_service.pipelines.matrix import Variant
from kernelgate_service.runs.planned import Input, PlannedJob


@dataclass(frozen=True)
class DeclaredInput:
    input: Input
    document: Document

    def problem(self, cause: str, *within: str) -> Problem:
        return self.document.problem(("inputs", self.input.name, *within), cause)


def variable(name: str) -> str:
    return f"KERNELGATE_INPUT_{name.upper().replace('-', '_')}"


def declared_in(files: Iterable[tuple[Document, VendorFile]]) -> dict[str, DeclaredInput]:
    found: dict[str, DeclaredInput] = {}
    for document, content in files:
        for name, block in content.inputs.items():
            path = "" if block.package else block.path or f"upstream/{name}"
            wanted = Input(**block.model_dump(exclude={"path"}), name=name, path=path)
            declared = DeclaredInput(wanted, document)
            if twin := next((n for n in found if variable(n) == variable(name)), None):
                cause = f"'{twin}' is already an input in {found[twin].document.file}"
                raise PipelineError(declared.problem(cause))
            found[name] = declared
    return found


def with_upstream(
    variant: Variant, needs: Sequence[PlannedJob], declared: Mapping[str, DeclaredInput]
) -> PlannedJob:
    """The job with its own inputs, and all that reaches it through `needs`."""
    inputs = {each.name: each for need in needs for each in need.inputs}
    for index, name in enumerate(variant.block.inputs):
        if name not in declared:
            cause = f"'{name[:80]}' is not an input; {suggestion(name, declared, 'inputs')}"
            raise PipelineError(variant.problem(cause, "inputs", index))
        inputs[name] = declared[name].input
    for one, other in permutations(inputs.values(), 2):
        if one.path and f"{other.path}/".startswith(f"{one.path}/"):
            cause = f"the inputs '{one.name}' and '{other.name}' would both be at {one.path}"
            raise PipelineError(variant.problem(cause, "inputs"))
    update = {
        "needs": [need.name for need in needs],
        "inputs": [inputs[name] for name in sorted(inputs)],
        "gets_trees": any(need.trees or need.gets_trees for need in needs),
    }
    return variant.planned.model_copy(update=update)


def refuse_unlisted(inputs: Sequence[DeclaredInput], settings: Settings) -> None:
    """Raises PipelineError. The service fetches only from where its operator says."""
    if problems := list(_unlisted(inputs, settings)):
        raise PipelineError(*problems)


def _unlisted(inputs: Sequence[DeclaredInput], settings: Settings) -> Iterator[Problem]:
    # No suggestions: they could give away the name of a private repository.
    for each in inputs:
        name, repository, index = each.input.name, each.input.repository, each.input.index
        if repository and not settings.repository(repository):
            cause = f"input '{name}' is from {repository}, which {FILE_NAME} does not list"
            yield each.problem(cause, "repository")
        elif index and index not in settings.indexes:
            cause = f"input '{name}' is from the index '{index}', which {FILE_NAME} does not list"
            yield each.problem(cause, "index")
