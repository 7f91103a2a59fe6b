"""The models that are trained beside the policy. The parts that use them are annotators and updates."""
