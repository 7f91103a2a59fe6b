// Linear layers with an adapter. Weights are laid out once, in the order in which they are read.
#include "vectors.h"

#ifdef __AVX512F__
#define ROWS 12  // A tile's sums fill the registers.
#else
#define ROWS 6
#endif
#define COLUMNS (2 * LANES)
#define CHUNK 32        // Inputs are padded to a multiple of this.
#define BLOCK_TILES 16  // So many tiles of inputs stay in the cache while the weights pass.
#define AHEAD 8192      // Bytes of weights that are asked for before their turn.

// How weights are stored and multiplied. Sums are always in fp32.
enum Kind { FP32, BF16_WIDENED, BF16 };

// In panels of COLUMNS outputs. In bf16, a word holds one output's weights for two neighbouring inputs.
typedef struct {
    uint32_t *words;
    long inputs, outputs, kind;
} Matrix;

INLINE uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, 4);
    return bits;
}

INLINE uint32_t in_bf16(float value) {
    uint32_t bits = bits_of(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE long panel_words(const Matrix *matrix) {
    return pieces(matrix->inputs, CHUNK) * CHUNK * COLUMNS / (matrix->kind == FP32 ? 1 : 2);
}

long words_in(const Matrix *matrix) { return pieces(matrix->outputs, COLUMNS) * panel_words(matrix); }

INLINE void lay_out_input(uint32_t *restrict panel, long kind, long i, const float *weights, long by_output,
                          long columns, float scale) {
    int shift = i % 2 * 16;
    if (kind == FP32)
        for (long o = 0; o < columns; o++) panel[i * COLUMNS + o] = bits_of(scale * weights[o * by_output]);
    else
        for (long o = 0; o < columns; o++)
            panel[i / 2 * COLUMNS + o] |= in_bf16(scale * weights[o * by_output]) << shift;
}

// The weight from input i to output o is scale * weights[o * by_output + i * by_input].
void lay_out(const Matrix *matrix, const float *weights, long by_output, long by_input, float scale, long threads) {
    long inputs = matrix->inputs, size = panel_words(matrix);
#pragma omp parallel for num_threads(threads)
    for (long first = 0; first < matrix->outputs; first += COLUMNS) {
        uint32_t *panel = memset(matrix->words + first / COLUMNS * size, 0, 4 * size);
        long columns = least(COLUMNS, matrix->outputs - first);
        for (long i = 0; i < inputs; i++) {
            const float *own = weights + first * by_output + i * by_input;
            if (by_output == 1 && columns == COLUMNS) {  // With constants, it is vectorised.
                UNROLLED for (int o = 0; o < COLUMNS; o += 16) __builtin_prefetch(own + 16 * by_input + o);
                lay_out_input(panel, matrix->kind, i, own, 1, COLUMNS, scale);
            } else
                lay_out_input(panel, matrix->kind, i, own, by_output, columns, scale);
        }
    }
}

// One tile of inputs, as [chunk][row][CHUNK]. In bf16, a chunk takes half of the words.
static void stage(uint32_t *staged, const float *inputs, long rows, long width, int is_bf16) {
    for (long row = 0; row < rows; row++)
        for (long first = 0; first < width; first += CHUNK) {
            const float *chunk = inputs + row * width + first;
            float padded[CHUNK];
            if (width - first < CHUNK) chunk = memcpy(memset(padded, 0, sizeof padded), chunk, 4 * (width - first));
            long place = first * ROWS + row * CHUNK;
            if (!is_bf16) memcpy(staged + place, chunk, 4 * CHUNK);
#ifdef __AVX512BF16__
            else {
                __m512bh pairs = _mm512_cvtne2ps_pbh(_mm512_loadu_ps(chunk + 16), _mm512_loadu_ps(chunk));
                memcpy(staged + place / 2, &pairs, 2 * CHUNK);
            }
#endif
        }
}

typedef float __attribute__((may_alias)) Staged;

INLINE void add_products(Floats sums[ROWS][2], int rows, const uint32_t *inputs, Floats left, Floats right) {
    UNROLLED for (int row = 0; row < rows; row++) {
        float input = ((const Staged *)inputs)[row * CHUNK];
        sums[row][0] += input * left, sums[row][1] += input * right;
    }
}

INLINE void add_pair_products(Floats sums[ROWS][2], int rows, const uint32_t *inputs, const Words *weights) {
#ifdef __AVX512BF16__
    UNROLLED for (int row = 0; row < rows; row++) UNROLLED for (int side = 0; side < 2; side++) {
        Words pair = (Words){0} + inputs[row * CHUNK / 2];
#if LANES == 16
        sums[row][side] = _mm512_dpbf16_ps(sums[row][side], (__m512bh)pair, (__m512bh)weights[side]);
#else
        sums[row][side] = _mm256_dpbf16_ps(sums[row][side], (__m256bh)pair, (__m256bh)weights[side]);
#endif
    }
#endif
}

// `rows` and `kind` are constants where this is inlined.
INLINE void add_tile_of(int rows, int kind, float *tile, const uint32_t *staged, const Words *weights, long chunks) {
    Floats sums[ROWS][2];
    UNROLLED for (int i = 0; i < 2 * rows; i++) sums[i / 2][i % 2] = AT(tile + i * LANES);
    for (; chunks--; staged += ROWS * CHUNK / (kind == BF16 ? 2 : 1))
        for (int i = 0; i < (kind == FP32 ? CHUNK : CHUNK / 2); i++, weights += 2) {
            UNROLLED for (int line = 0; line < 4 * COLUMNS; line += 64)
                __builtin_prefetch((char *)weights + AHEAD + line);
            if (kind == BF16) add_pair_products(sums, rows, staged + i, weights);
            if (kind == FP32) add_products(sums, rows, staged + i, (Floats)weights[0], (Floats)weights[1]);
            if (kind == BF16_WIDENED) {
                add_products(sums, rows, staged + 2 * i, (Floats)(weights[0] << 16), (Floats)(weights[1] << 16));
                Words left = weights[0] & 0xffff0000, right = weights[1] & 0xffff0000;
                add_products(sums, rows, staged + 2 * i + 1, (Floats)left, (Floats)right);
            }
        }
    UNROLLED for (int i = 0; i < 2 * rows; i++) AT(tile + i * LANES) = sums[i / 2][i % 2];
}

static void add_tile(float *tile, long rows, const uint32_t *staged, const Matrix *matrix, long panel) {
    const Words *weights = (const Words *)(matrix->words + panel * panel_words(matrix));
    long chunks = pieces(matrix->inputs, CHUNK);
#define WITH(count, own) \
    if (count <= ROWS && rows == count && matrix->kind == own) add_tile_of(count, own, tile, staged, weights, chunks);
#define FOR(count) WITH(count, FP32) WITH(count, BF16_WIDENED) WITH(count, BF16)
    FOR(1) FOR(2) FOR(3) FOR(4) FOR(5) FOR(6) FOR(7) FOR(8) FOR(9) FOR(10) FOR(11) FOR(12)
}

typedef struct {
    const Matrix *matrix;  // NULL adds nothing.
    uint32_t *staged;
    long tile_words;
} Term;

static Term term_of(const Matrix *matrix, long rows) {
    long words = matrix ? pieces(matrix->inputs, CHUNK) * CHUNK * ROWS / (matrix->kind == BF16 ? 2 : 1) : 0;
    return (Term){matrix, allocated(64, 4 * words * pieces(rows, ROWS) + 64), words};
}

// This and the next are called by all threads, which share the work.
static void stage_all(Term term, const float *inputs, long rows) {
    long width = term.matrix->inputs;
#pragma omp for
    for (long first = 0; first < rows; first += ROWS) {
        uint32_t *staged = term.staged + first / ROWS * term.tile_words;
        stage(staged, inputs + first * width, least(ROWS, rows - first), width, term.matrix->kind == BF16);
    }
}

static void sum_terms(float *outputs, long rows, Term first, Term second) {
    long width = first.matrix->outputs, tiles = pieces(rows, ROWS);
    long blocks = pieces(tiles, BLOCK_TILES), panels = pieces(width, COLUMNS);
#pragma omp for collapse(2)
    for (long block = 0; block < blocks; block++)
        for (long panel = 0; panel < panels; panel++)
            for (long t = block * tiles / blocks; t < (block + 1) * tiles / blocks; t++) {
                float tile[ROWS * COLUMNS] __attribute__((aligned(64)));
                long count = least(ROWS, rows - t * ROWS), columns = least(COLUMNS, width - panel * COLUMNS);
                float *corner = outputs + t * ROWS * width + panel * COLUMNS;
                UNROLLED for (int i = 0; i < 2 * ROWS; i++) AT(tile + i * LANES) = (Floats){0};
                for (long row = 0; row < count; row++)
                    for (long i = 0; i < columns; i += 16) __builtin_prefetch(corner + row * width + i, 1);
                add_tile(tile, count, first.staged + t * first.tile_words, first.matrix, panel);
                if (second.matrix) add_tile(tile, count, second.staged + t * second.tile_words, second.matrix, panel);
                for (long row = 0; row < count; row++)
                    if (columns == COLUMNS) memcpy(corner + row * width, tile + row * COLUMNS, 4 * COLUMNS);
                    else memcpy(corner + row * width, tile + row * COLUMNS, 4 * columns);
            }
}

// narrow = inputs @ down, and outputs = inputs @ base + narrow @ up. Without an adapter, `down` and `up` are NULL.
void linear(float *outputs, float *narrow, const float *inputs, long rows, const Matrix *base, const Matrix *down,
            const Matrix *up, long threads) {
    Term wide = term_of(base, rows), added = term_of(up, rows);
#pragma omp parallel num_threads(threads)
    {
        stage_all(wide, inputs, rows);
        if (down) {
            sum_terms(narrow, rows, (Term){down, wide.staged, wide.tile_words}, (Term){0});
            stage_all(added, narrow, rows);
        }
        sum_terms(outputs, rows, wide, added);
    }
    free(wide.staged), free(added.staged);
}
