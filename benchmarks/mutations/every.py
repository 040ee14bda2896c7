from benchmarks.mutations import alternatives, derived, elementwise, networks, structured

MUTANTS = [
    mutant
    for module in (elementwise, structured, networks, derived, alternatives)
    for mutant in module.MUTANTS
]
