// Each node attends to the nodes on its path, where they lie: nothing is masked, padded or copied.
// A head has WIDTH numbers, and GROUP heads of queries share one of keys and values.
#include "vectors.h"

#define VECTORS (WIDTH / LANES)
#define SPAN (VECTORS % 4 == 0 ? 4 : VECTORS % 2 == 0 ? 2 : 1)  // Vectors of a head that are summed at a time.
#if LANES == 16
#define ALTERNATE(i) i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14, \
                     i + 16, i + 18, i + 20, i + 22, i + 24, i + 26, i + 28, i + 30
#else
#define ALTERNATE(i) i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14
#endif
#ifdef __clang__
#define EVERY_OTHER(a, b, i) __builtin_shufflevector(a, b, ALTERNATE(i))
#else
#define EVERY_OTHER(a, b, i) __builtin_shuffle(a, b, (Words){ALTERNATE(i)})
#endif

// Node n of the pass sees nodes[starts[n]] and the next lengths[n] - 1.
typedef struct {
    const long *nodes, *starts, *lengths;
    long count, longest;
} Paths;

typedef struct {
    const long *nodes;
    long length;
    long room;    // Between two heads' scores.
    long stride;  // Between two nodes' keys.
} Path;

INLINE long room_for(const Paths *paths) { return pieces(paths->longest, LANES) * LANES; }

INLINE Path path_of(const Paths *paths, long node, long heads) {
    return (Path){paths->nodes + paths->starts[node], paths->lengths[node], room_for(paths), heads * WIDTH};
}

// scores[g][i] = vectors[g] . rows[path[i]]
static void dot(float *scores, const float *vectors, const float *rows, Path path) {
    for (long first = 0; first < path.length; first += LANES) {
        const float *own[LANES];
        for (int i = 0; i < LANES; i++) own[i] = rows + path.nodes[least(first + i, path.length - 1)] * path.stride;
#pragma GCC unroll 1
        for (int g = 0; g < GROUP; g++) {
            Floats sums[LANES];
            UNROLLED for (int i = 0; i < LANES; i++) {
                sums[i] = AT(vectors + g * WIDTH) * AT(own[i]);
                UNROLLED for (int c = LANES; c < WIDTH; c += LANES)
                    sums[i] += AT(vectors + g * WIDTH + c) * AT(own[i] + c);
            }
            UNROLLED for (int left = LANES / 2; left; left /= 2) UNROLLED for (int i = 0; i < left; i++)
                sums[i] = EVERY_OTHER(sums[2 * i], sums[2 * i + 1], 0) + EVERY_OTHER(sums[2 * i], sums[2 * i + 1], 1);
            AT(scores + g * path.room + first) = sums[0];
        }
    }
}

// vectors[g] = the sum of weights[g][i] * rows[path[i]]
static void mix(float *vectors, const float *weights, const float *rows, Path path) {
    for (int first = 0; first < WIDTH; first += SPAN * LANES) {
        Floats sums[GROUP][SPAN] = {0};
        for (long i = 0; i < path.length; i++) {
            const float *row = rows + path.nodes[i] * path.stride + first;
            UNROLLED for (int g = 0; g < GROUP; g++) UNROLLED for (int c = 0; c < SPAN; c++)
                sums[g][c] += weights[g * path.room + i] * AT(row + c * LANES);
        }
        UNROLLED for (int g = 0; g < GROUP; g++) UNROLLED for (int c = 0; c < SPAN; c++)
            AT(vectors + g * WIDTH + first + c * LANES) = sums[g][c];
    }
}

// rows[path[i]] += the sum of weights[g][i] * vectors[g]
static void spread(float *rows, const float *weights, const float *vectors, Path path) {
    for (int first = 0; first < WIDTH; first += SPAN * LANES) {
        Floats held[GROUP][SPAN];
        UNROLLED for (int g = 0; g < GROUP; g++) UNROLLED for (int c = 0; c < SPAN; c++)
            held[g][c] = AT(vectors + g * WIDTH + first + c * LANES);
        for (long i = 0; i < path.length; i++) {
            float *row = rows + path.nodes[i] * path.stride + first;
            Floats sums[SPAN];
            UNROLLED for (int c = 0; c < SPAN; c++) sums[c] = AT(row + c * LANES);
            UNROLLED for (int g = 0; g < GROUP; g++) UNROLLED for (int c = 0; c < SPAN; c++)
                sums[c] += weights[g * path.room + i] * held[g][c];
            UNROLLED for (int c = 0; c < SPAN; c++) AT(row + c * LANES) = sums[c];
        }
    }
}

static void attention_weights(float *weights, const float *queries, const float *keys, Path path, float scale) {
    dot(weights, queries, keys, path);
    long padded = pieces(path.length, LANES) * LANES;  // The padding repeats the last score.
    for (float *own = weights; own < weights + GROUP * path.room; own += path.room) {
        float most = own[0], total = 0;
#pragma omp simd reduction(max : most)
        for (long i = 0; i < padded; i++) most = own[i] > most ? own[i] : most;
#pragma omp simd reduction(+ : total)
        for (long i = 0; i < padded; i++) total += own[i] = i < path.length ? exponential(scale * (own[i] - most)) : 0;
        float share = 1 / total;
        for (long i = 0; i < padded; i++) own[i] *= share;
    }
}

// Queries and outputs are [count][heads][GROUP][WIDTH]. Keys and values are [all nodes][heads][WIDTH].
void attend(float *outputs, const float *queries, const float *keys, const float *values, const Paths *paths,
            long heads, float scale, long threads) {
#pragma omp parallel num_threads(threads)
    {
        float *weights = allocated(4 * LANES, 4 * GROUP * room_for(paths));
#pragma omp for collapse(2) schedule(static, 1)
        for (long head = 0; head < heads; head++)
            for (long node = 0; node < paths->count; node++) {
                Path path = path_of(paths, node, heads);
                long own = (node * heads + head) * GROUP * WIDTH;
                attention_weights(weights, queries + own, keys + head * WIDTH, path, scale);
                mix(outputs + own, weights, values + head * WIDTH, path);
            }
        free(weights);
    }
}

// Each thread adds to gradients of its own for keys and values: `shares` is [threads][2][count][heads][WIDTH].
void attend_back(float *to_queries, float *shares, const float *gradient, const float *queries, const float *keys,
                 const float *values, const Paths *paths, long heads, float scale, long threads) {
#pragma omp parallel num_threads(threads)
    {
        long room = room_for(paths), size = paths->count * heads * WIDTH;
        float *weights = allocated(4 * LANES, 8 * GROUP * room), *slopes = weights + GROUP * room;
        float *to_keys = shares + 2 * size * omp_get_thread_num(), *to_values = to_keys + size;
#pragma omp for collapse(2) schedule(static, 16)
        for (long head = 0; head < heads; head++)
            for (long node = 0; node < paths->count; node++) {
                Path path = path_of(paths, node, heads);
                long own = (node * heads + head) * GROUP * WIDTH, padded = pieces(path.length, LANES) * LANES;
                attention_weights(weights, queries + own, keys + head * WIDTH, path, scale);
                dot(slopes, gradient + own, values + head * WIDTH, path);
                for (long g = 0; g < GROUP * room; g += room) {
                    float mean = 0;
#pragma omp simd reduction(+ : mean)
                    for (long i = g; i < g + padded; i++) mean += weights[i] * slopes[i];
                    for (long i = g; i < g + padded; i++) slopes[i] = scale * weights[i] * (slopes[i] - mean);
                }
                mix(to_queries + own, slopes, keys + head * WIDTH, path);
                spread(to_keys + head * WIDTH, slopes, queries + own, path);
                spread(to_values + head * WIDTH, weights, gradient + own, path);
            }
        free(weights);
    }
}
