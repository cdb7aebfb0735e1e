// What the blocks of a cluster know of each other and do to each other's shared memory. Prints a checksum for each case.
#include <cooperative_groups.h>

#include "cases.cuh"

constexpr int THREADS = 64, WORDS = 512;

struct Shared {
    uint32_t words[WORDS], source[WORDS];
    Barrier full;
};

__global__ void places(uint32_t *out) {
    __shared__ uint32_t word;
    auto cluster = cooperative_groups::this_cluster();
    out += 24 * (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z));
    for (dim3 each : {__clusterIdx(), __clusterGridDimInClusters(), __clusterRelativeBlockIdx(), __clusterDim()})
        *out++ = each.x, *out++ = each.y, *out++ = each.z;
    *out++ = cluster.block_rank(), *out++ = cluster.num_blocks(), *out++ = __clusterDimIsSpecified();
    uint32_t *volatile first = cluster.map_shared_rank(&word, 0), *volatile own = &word;
    *out++ = cluster.query_shared_rank(first), *out++ = cluster.query_shared_rank(own), *out++ = first == own;
    *out++ = __isShared(first), *out++ = __isClusterShared(first), *out++ = __isGlobal(first);
}

enum Case { LOADS, STORES, ATOMICS, FLOAT_ATOMICS, SENDS, REDUCING_SENDS, COPIES, REDUCING_COPIES, MULTICAST, EXITS, CASES };
const char *const NAMES[] = {"loads", "stores", "atomics", "float and 64-bit atomics", "st.async", "red.async", "bulk copies",
                             "bulk reductions", "multicast", "barriers after exits"};

#define COMPLETES ".mbarrier::complete_tx::bytes"

__global__ void __cluster_dims__(4) exchange(Case which, const uint32_t *in, uint32_t *out) {
    auto &s = dynamic_shared<Shared>();
    auto cluster = cooperative_groups::this_cluster();
    int rank = cluster_rank(), next = (rank + 1) % 4, t = threadIdx.x;
    for (int i = t; i < WORDS; i += THREADS) s.words[i] = in[blockIdx.x * WORDS + i], s.source[i] = ~s.words[i] * 3;
    if (t == 0) s.full.init(1);
    fence_async();
    cluster_sync();
    // Lanes aim at different blocks, their own among them.
    uint32_t *theirs = cluster.map_shared_rank(s.words, t % 4), mine = s.source[t], bytes = 0;
    uint32_t to = address_in(next, s.words), full = address_in(next, &s.full);
    switch (which) {
    case LOADS: {
        uint4 four = *(uint4 *)cluster.map_shared_rank(s.source + t * 4, t / 8 % 4);
        s.words[t] = four.x ^ four.w ^ *(int8_t *)cluster.map_shared_rank(s.source + t, next);
        break;
    }
    case STORES:
        *(uint2 *)(theirs + rank * 128 + t / 4 * 4) = {mine, ~mine};
        ((uint16_t *)theirs)[rank * 256 + t / 4 * 8 + 5] = mine;
        break;
    case ATOMICS:
        atomicAdd(theirs + t % 7, mine), atomicMin((int *)theirs + 8 + t % 5, mine), atomicXor(theirs + 16, mine);
        s.words[256 + t] = atomicExch(theirs + 32 + rank * 16 + t / 4, mine);
        s.words[320 + t] = atomicCAS(theirs + 96 + rank * 16 + t / 4, t % 3 ? 0 : theirs[96 + rank * 16 + t / 4], mine);
        break;
    case FLOAT_ATOMICS:
        atomicAdd((float *)theirs + rank * 16 + t / 4, float(t));
        atomicAdd((unsigned long long *)theirs + 64 + t % 3, uint64_t(mine) << 32 | t);
        break;
    case SENDS:
        bytes = THREADS * 20;
        word_send(next, s.words + t, mine, s.full);
        asm volatile("st.async.weak.shared::cluster" COMPLETES ".v4.b32 [%0], {%1, %2, %1, %2}, [%3];"
                     ::"r"(to + 256 + t * 16), "r"(mine), "r"(t), "r"(full) : "memory");
        break;
    case REDUCING_SENDS:
        bytes = THREADS * 12;
        asm volatile("red.async.relaxed.cluster.shared::cluster" COMPLETES ".min.s32 [%0], %1, [%2];"
                     "red.async.relaxed.cluster.shared::cluster" COMPLETES ".add.u64 [%3], %4, [%2];"
                     ::"r"(to + t % 5 * 4), "r"(mine), "r"(full), "r"(to + 64 + t % 3 * 8), "l"(mine * 77777ull) : "memory");
        break;
    case COPIES:
        bytes = 1040;
        if (t == 0) bulk_send(next, s.words + 4, s.source + 8, bytes, s.full);
        break;
    case REDUCING_COPIES:
        bytes = 528;
        if (t == 0)
            asm volatile("cp.reduce.async.bulk.shared::cluster.shared::cta" COMPLETES ".max.s32 [%0], [%1], %2, [%3];"
                         ::"r"(to + 16), "r"(address(s.source)), "r"(bytes), "r"(full) : "memory");
        break;
    case MULTICAST:
        bytes = 2 * 256;
        if (t == 0)
            asm volatile("cp.async.bulk.shared::cluster.global" COMPLETES ".multicast::cluster [%0], [%1], 256, [%2], %3;"
                         ::"r"(address(s.words + rank * 64)), "l"(in + 4 * blockIdx.x), "r"(address(&s.full)),
                         "h"(uint16_t(1 << next | 1 << (rank + 2) % 4)) : "memory");
        break;
    default:
        if (rank == 3 || rank == 1 && t >= 32) return;
        if (rank < 2) cluster.map_shared_rank(s.words, next)[t] = mine;
    }
    if (bytes && t == 0) s.full.arrive_expecting(bytes);
    if (bytes) s.full.wait(0);
    cluster_sync();
    for (int i = t; i < WORDS; i += THREADS) out[blockIdx.x * WORDS + i] = s.words[i];
}

void print_error(const char *name, dim3 grid, dim3 cluster, const void *kernel) {
    cudaLaunchAttribute size = {cudaLaunchAttributeClusterDimension};
    size.val.clusterDim = {cluster.x, cluster.y, cluster.z};
    cudaLaunchConfig_t config = {grid, 1, 0, nullptr, &size, 1};
    uint64_t nothing = 0;
    void *arguments[] = {&nothing, &nothing, &nothing};
    printf("%8d %s\n", cudaLaunchKernelExC(&config, kernel, arguments), name);
    cudaGetLastError();
}

int main() {
    print_error("a grid of no whole clusters", 5, 2, (void *)places);
    print_error("more than the portable size", 16, 16, (void *)places);
    print_error("another size than the kernel's", 8, 2, (void *)exchange);
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, exchange));
    printf("%8d blocks required, %d\n", attributes.requiredClusterWidth, attributes.clusterDimMustBeSet);
    for (dim3 cluster : {dim3(1, 1, 1), dim3(3, 1, 1), dim3(2, 2, 2), dim3(1, 7, 2)}) {
        Output<uint32_t> out(24 * 6 * 14 * 4);
        launch_clusters(places, dim3(6, 14, 4), cluster, 1, 0, out.device);
        conclude("places in clusters of " + std::to_string(cluster.x * cluster.y * cluster.z), out);
    }
    print_error("more than the largest size", 32, 32, (void *)places);
    for (int shared : {0, 200 << 10}) {
        CHECK(cudaFuncSetAttribute(places, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
        cudaLaunchConfig_t config = {64, 128, size_t(shared)};
        int size;
        CHECK(cudaOccupancyMaxPotentialClusterSize(&size, places, &config));
        printf("%8d blocks at most, with %d bytes\n", size, shared);
    }
    Words in(8 * WORDS, 1, 0xBFFFFFFF);
    for (int which = 0; which < CASES; which++) {
        Output<uint32_t> out(8 * WORDS);
        launch(exchange, 8, THREADS, sizeof(Shared), Case(which), in.device, out.device);
        conclude(NAMES[which], out);
    }
}
