from kernelgate_service.chores import Chore
from kernelgate_service.context import Service
from kernelgate_service.flaky.issues import report
from kernelgate_service.flaky.review import review
from kernelgate_service.flaky.tracking import CHORE


def _review_and_report(service: Service) -> None:
    review(service)
    report(service)


CHORES = [Chore(CHORE, 60, _review_and_report)]
