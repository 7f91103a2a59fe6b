// What a block does to each row between its matrix products, in one pass over the memory.
#include "vectors.h"

#define EACH_ROW _Pragma("omp parallel for num_threads(threads) if (rows > 8)") for (long row = 0; row < rows; row++)

INLINE float mean_product(const float *a, const float *b, long width) {
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (long i = 0; i < width; i++) total += a[i] * b[i];
    return total / width;
}

// RMSNorm.
void normalise(float *outputs, const float *inputs, const float *weight, long rows, long width, float epsilon,
               long threads) {
    EACH_ROW {
        const float *x = inputs + row * width;
        float scale = 1 / __builtin_sqrtf(mean_product(x, x, width) + epsilon);
        for (long i = 0; i < width; i++) outputs[row * width + i] = x[i] * scale * weight[i];
    }
}

void normalise_back(float *to_inputs, const float *gradient, const float *inputs, const float *weight, long rows,
                    long width, float epsilon, long threads) {
    EACH_ROW {
        const float *x = inputs + row * width;
        float *back = to_inputs + row * width, scale = 1 / __builtin_sqrtf(mean_product(x, x, width) + epsilon);
        for (long i = 0; i < width; i++) back[i] = gradient[row * width + i] * weight[i];
        float along = mean_product(back, x, width) * scale * scale;
        for (long i = 0; i < width; i++) back[i] = scale * (back[i] - along * x[i]);
    }
}

// Rotary positions, with WIDTH cosines and sines for a row. A `direction` of -1 gives the gradient.
void rotate(float *outputs, const float *inputs, const float *cosines, const float *sines, long rows, long heads,
            float direction, long threads) {
    EACH_ROW for (long first = row * heads * WIDTH; first < (row + 1) * heads * WIDTH; first += WIDTH) {
#pragma omp simd
        for (long i = 0; i < WIDTH / 2; i++) {
            float a = inputs[first + i], b = inputs[first + i + WIDTH / 2];
            float cosine = cosines[row * WIDTH + i], sine = direction * sines[row * WIDTH + i];
            outputs[first + i] = a * cosine - b * sine;
            outputs[first + i + WIDTH / 2] = b * cosine + a * sine;
        }
    }
}

// SwiGLU.
void gate(float *outputs, const float *gates, const float *inputs, long rows, long width, long threads) {
    EACH_ROW {
#pragma omp simd
        for (long i = row * width; i < (row + 1) * width; i++)
            outputs[i] = inputs[i] * gates[i] / (1 + exponential(-gates[i]));
    }
}

void gate_back(float *to_gates, float *to_inputs, const float *gradient, const float *gates, const float *inputs,
               long rows, long width, long threads) {
    EACH_ROW {
#pragma omp simd
        for (long i = row * width; i < (row + 1) * width; i++) {
            float open = 1 / (1 + exponential(-gates[i]));
            to_inputs[i] = gradient[i] * gates[i] * open;
            to_gates[i] = gradient[i] * inputs[i] * open * (1 + gates[i] * (1 - open));
        }
    }
}
