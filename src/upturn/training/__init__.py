"""From episodes to gradients: packing, losses, the trainers and their checkpoints."""
