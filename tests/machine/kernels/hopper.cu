// One small kernel that uses each of Hopper's asynchronous units, and some that misuse one. A line that stops its kernel
// is marked.
#include "../../../scenarios/hopper/hopper.cuh"

WGMMA_SS(from_shared, "m64n32k32.s32.s8.s8", int, 16, "")
WGMMA_RS(from_registers, "m64n8k32.s32.s8.s8", int, 4, "")

struct Shared {
    uint8_t a[64 * 32], b[32 * 32];
    uint32_t sent[128], received[128], counts[32];
    Barrier full, got;
};

// In clusters of any size. The maps have boxes of 32 by 32 bytes.
extern "C" __global__ void __launch_bounds__(128) units(TENSOR_MAP a, TENSOR_MAP b, uint32_t *words, int *output) {
    __shared__ __align__(1024) Shared s;
    int t = threadIdx.x, rank = cluster_rank(), blocks = __clusterSizeInBlocks(), next = (rank + 1) % blocks;
    if (t == 0) s.full.init(1), s.got.init(1), fence_barrier_init();
    if (t < 32) s.counts[t] = 0;
    cluster_sync();
    if (t == 0) {
        s.full.arrive_expecting(sizeof s.a + sizeof s.b);
        s.got.arrive_expecting(sizeof s.received);
        tensor_load(s.a, a, 0, blockIdx.x * 64, s.full);
        if (rank == 0) tensor_multicast(s.b, b, 16, 0, s.full, (1 << blocks) - 1);
        tensor_load(s.a + 1024, a, 0, blockIdx.x * 64 + 32, s.full);
    }
    __syncthreads();
    s.full.wait(0);
    int sums[16] = {}, narrow[4] = {};
    uint32_t mixed = t, fragment[4] = {mixed, mixed * 3, mixed * 5, mixed * 7};
    wgmma_fence(sums, narrow);
    for (int i = 0; i < 8; i++) from_shared(sums, descriptor(s.a, 32), descriptor(s.b, 32));
    for (int i = 0; i < 4; i++) from_registers(narrow, fragment, descriptor(s.b, 32));
    wgmma_commit();
#pragma unroll 1
    for (int i = 0; i < 4; i++) mixed = (mixed ^ mixed >> 3 ^ i) + (mixed << 5 | t) + (mixed & 77 ^ mixed >> 9);
    wgmma_wait<0>(sums, narrow);
    store_tile(output + blockIdx.x * 64 * 32, 32, sums);
    s.sent[t] = sums[5] + narrow[3] + mixed;
    fence_async();
    __syncthreads();
    if (t == 0) bulk_send(next, s.received, s.sent, sizeof s.sent, s.got);
    asm volatile("red.shared::cluster.add.u32 [%0], %1;" ::"r"(address_in(next, &s.counts[t % 32])), "r"(mixed) : "memory");
    s.got.wait(0);
    cluster_sync();
    s.received[t] += s.counts[t % 32];
    fence_async();
    __syncthreads();
    if (t == 0) {
        for (int part = 0; part < 16; part++) bulk_store(words + blockIdx.x * 128 + part * 8, s.received + part * 8, 32);
        bulk_commit(), bulk_wait<0>();
    }
}

extern "C" __global__ void bytes_never_arrive(int *data) {
    __shared__ __align__(16) int landed[16];
    __shared__ Barrier full;
    if (threadIdx.x == 0) {
        full.init(1), fence_async();
        full.arrive_expecting(sizeof landed + 48);
        bulk_load(landed, data, sizeof landed, full);
    }
    __syncthreads();
    full.wait(0); // stops: bytes_never_arrive
    data[threadIdx.x] = landed[0];
}

// Its loop counts, so it is no deadlock.
extern "C" __global__ void gives_up(int *data) {
    __shared__ Barrier never;
    if (threadIdx.x == 0) never.init(1);
    __syncthreads();
    int tries = 0;
#pragma unroll 1
    while (tries < 20 && !never.try_wait(0)) tries++;
    data[threadIdx.x] = tries;
}

extern "C" __global__ void __cluster_dims__(2) block_has_exited(int *data) {
    __shared__ int word;
    word = 0;
    cluster_sync();
    if (cluster_rank() == 1) return;
    cluster_sync();
    __nanosleep(1000);
    data[0] = *(int *)__cluster_map_shared_rank(&word, 1); // stops: block_has_exited
}

extern "C" __global__ void __cluster_dims__(2) no_such_rank(int *data) {
    __shared__ int word;
    *(volatile int *)__cluster_map_shared_rank(&word, 2 + data[0]) = 1; // stops: no_such_rank
}

extern "C" __global__ void bad_matrix_descriptor(int *data) {
    __shared__ __align__(1024) uint8_t tile[2048];
    int sums[16] = {};
    wgmma_fence(sums);
    from_shared(sums, descriptor(tile, 32), descriptor(tile, 32, 16, 8192)); // stops: bad_matrix_descriptor
    wgmma_commit();
    wgmma_wait<0>(sums);
    data[threadIdx.x] = sums[0];
}

extern "C" __global__ void bad_tensor_map(const CUtensorMap *zeros) {
    __shared__ __align__(1024) uint8_t tile[1024];
    __shared__ Barrier full;
    if (threadIdx.x == 0) tensor_load(tile, *zeros, 0, 0, full); // stops: bad_tensor_map
}

extern "C" __global__ void copy_past_the_end(int *data) {
    __shared__ __align__(16) int words[256];
    if (threadIdx.x == 0) bulk_store(data, words, sizeof words); // stops: copy_past_the_end
}

extern "C" __global__ void __maxnreg__(64) registers_never_come(int *data) {
    grow_registers<128>(); // stops: registers_never_come
    data[threadIdx.x] = 1;
}

extern "C" __global__ void sends_to_itself(int *data) {
    __shared__ __align__(16) int from[32], to[32];
    __shared__ Barrier full;
    from[threadIdx.x] = threadIdx.x + 1;
    if (threadIdx.x == 0) full.init(1), full.arrive_expecting(sizeof to);
    fence_async();
    __syncthreads();
    if (threadIdx.x == 0) bulk_send(0, to, from, sizeof to, full);
    full.wait(0);
    data[threadIdx.x] = to[threadIdx.x];
}
