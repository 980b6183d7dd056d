"""Accuracy and training seconds of each method. Arguments narrow it to some methods or tasks."""

import shutil
import sys
import time

from common import ACCURACY_TASKS, get_task_corpora, pool_accuracy, print_header, print_row

from earmark.core.inference.methods import METHODS, create_recipe
from earmark.services.training import train_recipe

selected_tasks = [task for task in ACCURACY_TASKS if task in sys.argv] or ACCURACY_TASKS
print_header("Method", *selected_tasks)
for name in [name for name in METHODS if name in sys.argv] or METHODS:
    cells = []
    for task in selected_tasks:
        for corpus in get_task_corpora(task):
            shutil.rmtree(corpus.cache_directory, ignore_errors=True)
        start_time = time.perf_counter()
        results = [train_recipe(corpus, create_recipe(name)).summary() for corpus in get_task_corpora(task)]
        cells.append(f"{100 * pool_accuracy(results):.1f} · {time.perf_counter() - start_time:.0f}")
        if "deferred" in results[0]:
            cells[-1] += f" ({sum(result['deferred'] for result in results) / len(results):.0%} deferred)"
    print_row(f"`{name}`", *cells)
