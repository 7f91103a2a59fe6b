// What the kernels share. The build defines LANES, the floats in a vector, and attention's WIDTH and GROUP.
//
// Going forwards, no sum's order depends on how many rows a call has, or on which thread takes a row. So a token gets
// the same bits when it is sampled and when it is trained on. The gradients of keys and values depend on the threads.
#include <immintrin.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t Words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define AT(pointer) (*(Floats *)(pointer))

// A parallel region cannot hand an error back to Python, so this ends the process with its cause.
INLINE void *allocated(size_t alignment, size_t bytes) {
    void *memory = aligned_alloc(alignment, bytes);
    if (!memory && bytes) {
        fputs("upturn's kernels are out of memory; lower model.pass_tokens\n", stderr);
        abort();
    }
    return memory;
}

INLINE long least(long a, long b) { return a < b ? a : b; }
INLINE long pieces(long count, long size) { return (count + size - 1) / size; }

// Within two units in the last place. Unlike libm's, a compiler can vectorise it. NaN stays NaN.
INLINE float exponential(float x) {
    x = x < -87.0f ? -87.0f : x > 87.0f ? 87.0f : x;
    const float rounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
    union { float value; uint32_t bits; } power = {x * 1.44269504f + rounder};
    float whole = power.value - rounder, r = x - whole * 0.693359375f + whole * 2.12194440e-4f;
    power.bits = (power.bits + 127) << 23;
    float tail = 1 / 24.0f + r * (1 / 120.0f + r * (1 / 720.0f + r * (1 / 5040.0f)));
    return power.value * (1 + r * (1 + r * (0.5f + r * (1 / 6.0f + r * tail))));
}
