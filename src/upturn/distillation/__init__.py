"""Distillation: whose weights a teacher has, what more it is shown, and its scores of the policy's tokens."""
