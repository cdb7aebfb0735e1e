// C = A * B^T in f16, with f32 sums. One warp feeds a ring of `stages` tiles by tensor copies, and two warpgroups multiply.
// The blocks of a cluster work on the same columns, so each loads its share of their tile of B for all.
#include <cuda_fp16.h>

#include "hopper.cuh"

constexpr int TILE = 128, DEPTH = 64, MAX_STAGES = 6, CONSUMER_WARPS = 8;

WGMMA_SS(multiply, "m64n128k16.f32.f16.f16", float, 64, ", 1, 1, 0, 0")

struct Stage {
    half a[TILE][DEPTH], b[TILE][DEPTH];
};

// A place in the ring, and how often it has gone round.
struct Turn {
    int stage = 0, lap = 0;
    DEVICE void advance(int stages) {
        if (++stage == stages) stage = 0, lap++;
    }
};

extern "C" __global__ void __launch_bounds__(32 * CONSUMER_WARPS + 32)
gemm(TENSOR_MAP a, TENSOR_MAP b, float *c, int columns, int depth, int stages) {
    __shared__ Barrier full[MAX_STAGES], empty[MAX_STAGES];
    Stage *ring = &dynamic_shared<Stage>();
    int top = blockIdx.x * TILE, left = blockIdx.y * TILE, blocks = __clusterSizeInBlocks();
    int group = __shfl_sync(~0u, threadIdx.x / 128, 0), lane = threadIdx.x % 32;
    if (threadIdx.x < stages) full[threadIdx.x].init(1), empty[threadIdx.x].init(blocks * CONSUMER_WARPS);
    fence_barrier_init();
    cluster_sync();

    Turn turn, last;
    if (group < 2) {
        float sums[64] = {};
#pragma unroll 1
        for (int k = 0; k < depth; k += DEPTH, last = turn, turn.advance(stages)) {
            Stage &tiles = ring[turn.stage];
            full[turn.stage].wait(turn.lap);
            wgmma_fence(sums);
            for (int i = 0; i < DEPTH; i += 16)
                multiply(sums, descriptor(&tiles.a[group * 64][i], 128), descriptor(&tiles.b[0][i], 128));
            wgmma_commit();
            wgmma_wait<1>();
            if (k > 0 && lane < blocks) empty[last.stage].arrive_in(lane);
        }
        wgmma_wait<0>(sums);
        store_tile(c + (top + group * 64) * columns + left, columns, sums);
    } else if (lane == 0) {
        int share = cluster_rank() * TILE / blocks;
#pragma unroll 1
        for (int k = 0; k < depth; k += DEPTH, turn.advance(stages)) {
            Stage &tiles = ring[turn.stage];
            empty[turn.stage].wait(turn.lap - 1);
            full[turn.stage].arrive_expecting(sizeof tiles);
            tensor_load(tiles.a, a, k, top, full[turn.stage]);
            tensor_multicast(tiles.b[share], b, k, left + share, full[turn.stage], (1 << blocks) - 1);
        }
    }
    // No block may leave while another can still arrive at its barriers.
    cluster_sync();
}
