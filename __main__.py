"""`python -m dollyloop`, which is also how `torchrun -m dollyloop` starts it."""

from .cli import main

raise SystemExit(main())
