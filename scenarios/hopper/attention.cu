// softmax(Q * K^T) * V in f16, for heads of 128. One warpgroup gives its registers away and loads; two take 64 queries each,
// so that one's softmax overlaps the other's products.
#include <cuda_fp16.h>

#include "hopper.cuh"

constexpr int HEAD = 128, QUERIES = 128, KEYS = 64, STAGES = 3;

WGMMA_SS(multiply_keys, "m64n64k16.f32.f16.f16", float, 32, ", 1, 1, 0, 0")
WGMMA_RS(multiply_values, "m64n128k16.f32.f16.f16", float, 64, ", 1, 1, 1")

// A swizzled row has 64 elements, so a tile is two halves.
template <int Rows> using Tile = half[2][Rows][64];

struct Shared {
    Tile<QUERIES> q;
    Tile<KEYS> k[STAGES], v[STAGES];
    Barrier has_q, full[STAGES], empty[STAGES];
};

template <int Rows> DEVICE void load(Tile<Rows> &to, const CUtensorMap &map, int row, Barrier &done) {
    for (int part = 0; part < 2; part++) tensor_load(to[part], map, part * 64, row, blockIdx.y, done);
}

// Four lanes hold each row.
template <class Join> DEVICE float across_row(float x, Join join) {
    for (int lanes = 1; lanes < 4; lanes *= 2) x = join(x, __shfl_xor_sync(~0u, x, lanes));
    return x;
}

// Turns scores into weights, and scales what has been summed so far to the new peaks.
DEVICE void softmax(float (&scores)[32], float (&peak)[2], float (&total)[2], float (&out)[64], uint32_t (&weights)[4][4]) {
    float scale[2] = {peak[0], peak[1]};
#pragma unroll
    for (int i = 0; i < 32; i++) peak[i / 2 % 2] = fmaxf(peak[i / 2 % 2], scores[i]);
    for (int row = 0; row < 2; row++) {
        peak[row] = across_row(peak[row], [](float x, float y) { return fmaxf(x, y); });
        total[row] *= scale[row] = __expf(scale[row] - peak[row]);
    }
#pragma unroll
    for (int i = 0; i < 16; i++) {
        float first = __expf(scores[2 * i] - peak[i % 2]), second = __expf(scores[2 * i + 1] - peak[i % 2]);
        total[i % 2] += first + second;
        weights[i / 4][i % 4] = bits(__floats2half2_rn(first, second));
    }
#pragma unroll
    for (int i = 0; i < 64; i++) out[i] *= scale[i / 2 % 2];
}

DEVICE void consume(Shared &s, int group, int length, float *to) {
    float out[64] = {}, scores[32] = {}, peak[2] = {-INFINITY, -INFINITY}, total[2] = {};
    s.has_q.wait(0);
#pragma unroll 1
    for (int step = 0; step < length / KEYS; step++) {
        int stage = step % STAGES;
        s.full[stage].wait(step / STAGES);
        wgmma_fence(scores);
        for (int i = 0; i < HEAD; i += 16)
            multiply_keys(scores, descriptor(&s.q[i / 64][group * 64][i % 64], 128),
                          descriptor(&s.k[stage][i / 64][0][i % 64], 128), i > 0);
        wgmma_commit();
        wgmma_wait<0>(scores);
        uint32_t weights[4][4];
        softmax(scores, peak, total, out, weights);
        wgmma_fence(out);
#pragma unroll
        for (int i = 0; i < 4; i++)
            multiply_values(out, weights[i], descriptor(s.v[stage][0][i * 16], 128, sizeof s.v[0][0], 1024));
        wgmma_commit();
        wgmma_wait<0>(out);
        if (threadIdx.x % 32 == 0) s.empty[stage].arrive();
    }
    for (float &each : total) each = 1 / across_row(each, [](float x, float y) { return x + y; });
#pragma unroll
    for (int i = 0; i < 64; i++) out[i] *= total[i / 2 % 2];
    store_tile(to, HEAD, out);
}

extern "C" __global__ void __launch_bounds__(384, 1) attention(TENSOR_MAP q, TENSOR_MAP k, TENSOR_MAP v, float *out, int length) {
    auto &s = dynamic_shared<Shared>();
    int top = blockIdx.x * QUERIES, group = __shfl_sync(~0u, threadIdx.x / 128, 0);
    if (threadIdx.x == 0) {
        s.has_q.init(1);
        for (int stage = 0; stage < STAGES; stage++) s.full[stage].init(1), s.empty[stage].init(8);
        fence_async();
    }
    __syncthreads();
    if (group < 2) {
        grow_registers<232>();
        return consume(s, group, length, out + (blockIdx.y * length + top + group * 64) * HEAD);
    }
    shrink_registers<40>();
    if (threadIdx.x % 128 > 0) return;
    s.has_q.arrive_expecting(sizeof s.q);
    load(s.q, q, top, s.has_q);
#pragma unroll 1
    for (int step = 0; step < length / KEYS; step++) {
        int stage = step % STAGES;
        s.empty[stage].wait(step / STAGES - 1);
        s.full[stage].arrive_expecting(sizeof s.k[0] + sizeof s.v[0]);
        load(s.k[stage], k, step * KEYS, s.full[stage]), load(s.v[stage], v, step * KEYS, s.full[stage]);
    }
}
