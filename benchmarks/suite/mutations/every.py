from benchmarks.suite.mutations import (
    alternatives,
    derived,
    elementwise,
    networks,
    paths,
    structured,
)

MUTANTS = [
    mutant
    for module in (elementwise, structured, networks, paths, derived, alternatives)
    for mutant in module.MUTANTS
]
