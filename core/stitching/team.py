"""The processes that share a run. `torchrun` starts them; each takes an equal run of chunks."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed
from torch import Tensor

from ..errors import DollyLoopError


@dataclass
class Team:
    """By default, one process alone."""

    rank: int = 0
    size: int = 1
    bytes_exchanged: int = 0  # so far, counted once for each rank that receives them

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def shares(self, count: int) -> list[range]:
        """Each rank's part of `count` things. The leader's is never empty."""
        edges = [-(-count * rank // self.size) for rank in range(self.size + 1)]
        return [range(start, stop) for start, stop in itertools.pairwise(edges)]

    def spread(self, tensor: Tensor, source: int = 0) -> Tensor:
        """The `source` rank's value of `tensor`, which must have one shape on every rank."""
        if self.size == 1:
            return tensor
        copy = tensor.to("cpu", copy=True).contiguous()
        try:
            torch.distributed.broadcast(copy, source)
        except RuntimeError as error:
            raise DollyLoopError(
                f"Rank {self.rank} lost touch with another rank, which the job cannot do without; "
                "run the same command again to carry on."
            ) from error
        self.bytes_exchanged += copy.nbytes * (self.size - 1)
        return copy.to(tensor.device)

    def exchange(self, video: Tensor, rows: Sequence[Sequence[int]]) -> None:
        """Bring the listed rows of each rank's `video` to all others."""
        for source, owned in enumerate(rows if self.size > 1 else ()):
            for start in range(0, len(owned), 64):
                block = list(owned[start : start + 64])
                video[block] = self.spread(video[block], source)

    def check_same(self, fingerprint: str) -> None:
        mine = torch.tensor(list(fingerprint.encode()), dtype=torch.uint8)
        if not all([torch.equal(self.spread(mine, rank), mine) for rank in range(self.size)]):  # noqa: C419
            raise DollyLoopError("The ranks have different settings or files; give every machine the same command.")


@contextmanager
def joined_team() -> Iterator[Team]:
    """The team that `torchrun` describes in the environment, or a team of one."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or "RANK" not in os.environ:
        yield Team()
        return
    # Gloo serves GPUs too: a step moves only a few frames, and a dead peer is an error at once.
    try:
        torch.distributed.init_process_group("gloo")
    except (RuntimeError, ValueError) as error:
        raise DollyLoopError(f"Cannot join the other ranks ({error}); start the command with torchrun.") from error
    try:
        yield Team(torch.distributed.get_rank(), torch.distributed.get_world_size())
    finally:
        torch.distributed.destroy_process_group()
