// Rates between the blocks of a cluster by pattern, multicast loads, and the rate at which clusters start.
#include "../hopper.cuh"

constexpr int WHOLE_SM = 200 << 10, ROUNDS = 64;

struct Shared {
    uint32_t words[32768];
    Barrier full[2];
};
enum Kind { LOAD, STORE, ADD };
enum Pattern { RING, ONE_TO_ONE, ALL_TO_ONE };

// The lanes are `stride` words apart.
template <Kind kind> __global__ void __launch_bounds__(1024) traffic(Pattern pattern, int stride, float *out) {
    auto &s = dynamic_shared<Shared>();
    int rank = cluster_rank(), to = pattern == RING ? (rank + 1) % __clusterSizeInBlocks() : 0;
    uint32_t at = address_in(to, s.words + threadIdx.x * stride % 16384), sum = 0;
    cluster_sync();
    uint32_t start = clock();
    if (pattern == RING || rank == 1 || rank > 1 && pattern == ALL_TO_ONE)
#pragma unroll 8
        for (int round = 0; round < ROUNDS; round++) {
            uint32_t x = 0, place = at + round % 8 * 4096;
            if (kind == LOAD) asm volatile("ld.volatile.shared::cluster.u32 %0, [%1];" : "=r"(x) : "r"(place));
            if (kind == STORE) asm volatile("st.volatile.shared::cluster.u32 [%0], %1;" ::"r"(place), "r"(rank));
            if (kind == ADD) asm volatile("red.shared::cluster.add.u32 [%0], %1;" ::"r"(place), "r"(rank));
            sum += x;
        }
    s.words[32767] = sum;
    cluster_sync();
    if (blockIdx.x + threadIdx.x == 0) *out = (uint32_t(clock()) - start) / (32.0f * ROUNDS);
}
template <Kind kind> void print_traffic(const char *name) {
    for (int stride : {1, 8, 33}) {
        printf("%-6s %2d words apart", name, stride);
        for (Pattern pattern : {RING, ONE_TO_ONE, ALL_TO_ONE}) {
            Output<float> out(1);
            for (int pass = 0; pass < 2; pass++)
                launch_clusters(traffic<kind>, 4, 4, 1024, WHOLE_SM, pattern, stride, out.device);
            out.fetch();
            printf(" %10.1f", out[0]);
        }
        printf("\n");
    }
}

// Block 0 multicasts to all. Each times its wait from the cluster barrier before.
__global__ void multicast(const uint8_t *memory, int bytes, float *out) {
    auto &s = dynamic_shared<Shared>();
    s.full[0].init(1);
    fence_barrier_init();
    uint32_t total = 0;
    for (int round = 0; round < 33; round++) {
        s.full[0].arrive_expecting(bytes);
        cluster_sync();
        uint32_t start = clock();
        if (cluster_rank() == 0)
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                         " [%0], [%1], %2, [%3], %4;" ::"r"(address(s.words)), "l"(memory + round % 8 * 65536), "r"(bytes),
                         "r"(address(s.full)), "h"(uint16_t((1 << __clusterSizeInBlocks()) - 1)) : "memory");
        s.full[0].wait(round);
        total += round > 16 ? uint32_t(clock()) - start : 0;
    }
    cluster_sync();
    out[blockIdx.x] = total / 16.0f;
}

__global__ void started(unsigned long long *times) {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    if (threadIdx.x == 0 && (blockIdx.x == 0 || blockIdx.x == gridDim.x - 1)) times[blockIdx.x > 0] = now;
}

int main() {
    printf("Cycles per warp instruction   ring one to one three to one\n");
    print_traffic<LOAD>("load"), print_traffic<STORE>("store"), print_traffic<ADD>("add");
    printf("\nCycles of a multicast load from the L2, at its maker and at the last block\n");
    Output<uint8_t> memory(1 << 20, 0);
    for (int size : {2, 4}) {
        printf("%d blocks", size);
        for (int bytes : {128, 8192, 65536}) {
            Output<float> out(size);
            launch_clusters(multicast, size, size, 1, WHOLE_SM, (const uint8_t *)memory.device, bytes, out.device);
            out.fetch();
            printf("   %5d bytes: %5.0f %5.0f", bytes, out[0], out[size - 1]);
        }
        printf("\n");
    }
    printf("\nNanoseconds per block of 16,384 empty ones, in clusters of 1, 2, 4 and 8\n");
    for (int threads : {32, 256}) {
        printf("%3d threads", threads);
        for (int size : {1, 2, 4, 8}) {
            Output<unsigned long long> times(2);
            for (int pass = 0; pass < 2; pass++) launch_clusters(started, 16384, size, threads, 0, times.device);
            times.fetch();
            printf(" %6.2f", (times.values[1] - times.values[0]) / 16384.0);
        }
        printf("\n");
    }
}
