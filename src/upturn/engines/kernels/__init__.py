"""Fused kernels for Llama-like models on x86 CPUs, where PyTorch spends more time between operations than in them."""
