// Thin wrappers of Hopper's PTX.
#pragma once
#include <cuda.h>

#include <cstdint>

// ---- Shared memory, clusters and mbarriers

#define DEVICE __device__ __forceinline__
#define TENSOR_MAP const __grid_constant__ CUtensorMap

template <class T> DEVICE T &dynamic_shared() {
    extern __shared__ __align__(1024) uint8_t dynamic_bytes[];
    return *reinterpret_cast<T *>(dynamic_bytes);
}
DEVICE uint32_t address(const void *shared) { return __cvta_generic_to_shared(shared); }

// Where a byte of a tile goes when its rows of `width` bytes are swizzled. A width of 16 changes nothing.
DEVICE int swizzled(int offset, int width) { return offset ^ (offset >> 3 & (width - 16)); }

// The same variable in another block of the cluster.
DEVICE uint32_t address_in(int rank, const void *shared) {
    uint32_t remote;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address(shared)), "r"(rank));
    return remote;
}
DEVICE int cluster_rank() { return __clusterRelativeBlockRank(); }
DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }
DEVICE void cluster_sync() { cluster_arrive(), cluster_wait(); }
DEVICE void warpgroup_sync(int barrier) { asm volatile("bar.sync %0, 128;" ::"r"(barrier) : "memory"); }

// Orders ordinary accesses to shared memory before those of the copy engine and the tensor cores.
DEVICE void fence_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
DEVICE void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

struct Barrier {
    uint64_t state;

    DEVICE void init(int count) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(this)), "r"(count) : "memory");
    }
    DEVICE void arrive() { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address(this)) : "memory"); }
    DEVICE void arrive_in(int rank) {
        asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in(rank, this)) : "memory");
    }
    DEVICE void arrive_expecting(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address(this)), "r"(bytes) : "memory");
    }
    DEVICE bool try_wait(int phase) {
        int done;
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(address(this)), "r"(phase & 1) : "memory");
        return done;
    }
    // Waits for the end of a phase, counted from 0. Phase -1 has ended from the start.
    DEVICE void wait(int phase) {
        while (!try_wait(phase)) {}
    }
};

// ---- Copies

DEVICE void cp_async_16(void *to, const void *from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(to)), "l"(from) : "memory");
}
DEVICE void cp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending> DEVICE void cp_async_wait() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

DEVICE void bulk_load(void *to, const void *from, int bytes, Barrier &done) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(address(to)), "l"(from), "r"(bytes), "r"(address(&done)) : "memory");
}
DEVICE void bulk_store(void *to, const void *from, int bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                 ::"l"(to), "r"(address(from)), "r"(bytes) : "memory");
}
// `to` and `done` name the variables of block `rank`.
DEVICE void bulk_send(int rank, void *to, const void *from, int bytes, Barrier &done) {
    asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(address_in(rank, to)), "r"(address(from)), "r"(bytes), "r"(address_in(rank, &done)) : "memory");
}
DEVICE void word_send(int rank, void *to, uint32_t word, Barrier &done) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                 ::"r"(address_in(rank, to)), "r"(word), "r"(address_in(rank, &done)) : "memory");
}
DEVICE void tensor_load(void *to, const CUtensorMap &map, int x, int y, Barrier &done) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(address(to)), "l"(&map), "r"(x), "r"(y), "r"(address(&done)) : "memory");
}
DEVICE void tensor_load(void *to, const CUtensorMap &map, int x, int y, int z, Barrier &done) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4}], [%5];"
                 ::"r"(address(to)), "l"(&map), "r"(x), "r"(y), "r"(z), "r"(address(&done)) : "memory");
}
DEVICE void tensor_multicast(void *to, const CUtensorMap &map, int x, int y, Barrier &done, uint16_t ranks) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {%2, %3}], [%4], %5;"
                 ::"r"(address(to)), "l"(&map), "r"(x), "r"(y), "r"(address(&done)), "h"(ranks) : "memory");
}
DEVICE void tensor_store(const CUtensorMap &map, int x, int y, const void *from) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 ::"l"(&map), "r"(x), "r"(y), "r"(address(from)) : "memory");
}
DEVICE void prefetch_map(const CUtensorMap &map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }
DEVICE void bulk_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
template <int Pending> DEVICE void bulk_wait() {
    asm volatile("cp.async.bulk.wait_group %0;" ::"n"(Pending) : "memory");
}
template <int Pending> DEVICE void bulk_wait_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// ---- wgmma

// An operand in shared memory, with rows of `width` bytes: 16 (no swizzle), 32, 64 or 128.
DEVICE uint64_t descriptor(const void *start, int width, int leading_bytes, int stride_bytes) {
    uint64_t mode = width == 128 ? 1 : width == 64 ? 2 : width == 32 ? 3 : 0;
    return (address(start) & 0x3FFFF) >> 4 | uint64_t(leading_bytes >> 4) << 16 | uint64_t(stride_bytes >> 4) << 32 |
           mode << 62;
}
// The usual case: swizzled rows, one after another.
DEVICE uint64_t descriptor(const void *start, int width) { return descriptor(start, width, 16, 8 * width); }

// Keeps the compiler from moving uses of the accumulators across a fence or a wait.
template <int R> DEVICE void pin(float (&d)[R]) {
#pragma unroll
    for (int i = 0; i < R; i++) asm volatile("" : "+f"(d[i])::"memory");
}
template <int R> DEVICE void pin(int (&d)[R]) {
#pragma unroll
    for (int i = 0; i < R; i++) asm volatile("" : "+r"(d[i])::"memory");
}
template <class... D> DEVICE void wgmma_fence(D &...d) {
    (pin(d), ...);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending, class... D> DEVICE void wgmma_wait(D &...d) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
    (pin(d), ...);
}
template <int Count> DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count> DEVICE void grow_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count)); }

// Accumulator i of this thread is at this row and column of its warpgroup's 64 rows.
DEVICE int row_of(int i) { return threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 % 2 * 8; }
DEVICE int column_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

template <class T, int R> DEVICE void store_tile(T *corner, int width, const T (&d)[R]) {
    struct __align__(8) Pair { T first, second; };
#pragma unroll
    for (int i = 0; i < R; i += 2)
        *reinterpret_cast<Pair *>(corner + row_of(i) * width + column_of(i)) = {d[i], d[i + 1]};
}
template <class Pair> DEVICE uint32_t bits(Pair pair) { return *reinterpret_cast<uint32_t *>(&pair); }

// WGMMA_SS defines name(d, a, b, keep) with A in shared memory, and WGMMA_RS the same with A in registers.
// The accumulators d are `count` of float or int; `tail` holds the instruction's immediate operands.
#define WGMMA_SS(name, form, type, count, tail) AFTER_##count(DEFINE_SS, name, form, type, count, tail)
#define WGMMA_RS(name, form, type, count, tail) AFTER_##count(DEFINE_RS, name, form, type, count, tail)

#define DEFINE_SS(name, form, type, count, tail, n0, n1, n2, n3, n4, n5)                                   \
    DEVICE void name(type (&d)[count], uint64_t a, uint64_t b, int keep = 1) {                             \
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %" #n2 ", 0; wgmma.mma_async.sync.aligned." form      \
                     " {" LIST_##count "}, %" #n0 ", %" #n1 ", p" tail "; }"                               \
                     : BIND_##count(BIND_##type, 0) : "l"(a), "l"(b), "r"(keep));                          \
    }
#define DEFINE_RS(name, form, type, count, tail, n0, n1, n2, n3, n4, n5)                                   \
    DEVICE void name(type (&d)[count], const uint32_t (&a)[4], uint64_t b, int keep = 1) {                 \
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %" #n5 ", 0; wgmma.mma_async.sync.aligned." form      \
                     " {" LIST_##count "}, {%" #n0 ", %" #n1 ", %" #n2 ", %" #n3 "}, %" #n4 ", p" tail "; }" \
                     : BIND_##count(BIND_##type, 0)                                                        \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(keep));                     \
    }
#define BIND_float(i) "+f"(d[i])
#define BIND_int(i) "+r"(d[i])
#define BIND_4(B, i) B(i), B(i + 1), B(i + 2), B(i + 3)
#define BIND_8(B, i) BIND_4(B, i), BIND_4(B, i + 4)
#define BIND_16(B, i) BIND_8(B, i), BIND_8(B, i + 8)
#define BIND_32(B, i) BIND_16(B, i), BIND_16(B, i + 16)
#define BIND_64(B, i) BIND_32(B, i), BIND_32(B, i + 32)
#define BIND_96(B, i) BIND_64(B, i), BIND_32(B, i + 64)
#define BIND_128(B, i) BIND_64(B, i), BIND_64(B, i + 64)
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define LIST_4 "%0,%1,%2,%3"
#define LIST_8 LIST_4 ",%4,%5,%6,%7"
#define LIST_16 LIST_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define LIST_32 LIST_16 ",%16,%17,%18,%19" TEN(2) ",%30,%31"
#define LIST_64 LIST_32 ",%32,%33,%34,%35,%36,%37,%38,%39" TEN(4) TEN(5) ",%60,%61,%62,%63"
#define LIST_96 LIST_64 ",%64,%65,%66,%67,%68,%69" TEN(7) TEN(8) ",%90,%91,%92,%93,%94,%95"
#define LIST_128 LIST_96 ",%96,%97,%98,%99" TEN(10) TEN(11) ",%120,%121,%122,%123,%124,%125,%126,%127"
#define AFTER_4(M, ...) M(__VA_ARGS__, 4, 5, 6, 7, 8, 9)
#define AFTER_8(M, ...) M(__VA_ARGS__, 8, 9, 10, 11, 12, 13)
#define AFTER_16(M, ...) M(__VA_ARGS__, 16, 17, 18, 19, 20, 21)
#define AFTER_32(M, ...) M(__VA_ARGS__, 32, 33, 34, 35, 36, 37)
#define AFTER_64(M, ...) M(__VA_ARGS__, 64, 65, 66, 67, 68, 69)
#define AFTER_96(M, ...) M(__VA_ARGS__, 96, 97, 98, 99, 100, 101)
#define AFTER_128(M, ...) M(__VA_ARGS__, 128, 129, 130, 131, 132, 133)
