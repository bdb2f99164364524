"""Share many small fits among the cores."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from threadpoolctl import threadpool_limits

from uavlai.threads import Answer, Item, thread_map

Progress = Callable[[str, float], None]


def run_all(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    workers: int | None = None,
    progress: Progress | None = None,
    stage: str = "",
) -> list[Answer]:
    """Like `map`, on threads that each have one BLAS thread: these matrices are too small to share out."""
    answers: list[Answer] = []
    with nullcontext() if workers == 1 else threadpool_limits(1, "blas"):
        for answer in thread_map(function, items, workers):
            answers.append(answer)
            if progress:
                progress(stage, len(answers) / len(items))
    return answers
