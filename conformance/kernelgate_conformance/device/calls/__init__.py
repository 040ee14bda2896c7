"""Recording a program's calls, making them again, and measuring them on the CPU. Private."""
