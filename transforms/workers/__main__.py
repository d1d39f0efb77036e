"""The entry point of a worker process. It is separate from `worker_main`, whose classes the parent must unpickle."""

from transforms.workers.worker_main import main

main()
