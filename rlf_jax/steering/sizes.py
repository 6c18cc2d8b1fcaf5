"""The sizes of a steerer's networks, which a config chooses and a steerer's file records."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Sizes:
    """
    Attributes:
        width: Of the layers after the motion, and of the flow.
        lifting_width: Of the layers before the motion. 0 stands for `width`.
        context_width: Of the description of the motion that each cell is given.
        blocks: Before the motion, and after it.
        fineness: Cells of the lifted grid along the side of one latent cell.
        lifted_channels: In each of those cells.
        pooling: Whether each cell is told of the whole map, once before the motion and once after.
    """

    width: int = 64
    lifting_width: int = 0
    context_width: int = 32
    blocks: tuple[int, ...] = (3, 3)
    fineness: int = 4
    lifted_channels: int = 8
    pooling: bool = False
    flow_blocks: int = 2
    solver_steps: int = 3
