// What wgmma, bulk copies and other work take from each other, and how deep their queues are.
#include <algorithm>

#include "../hopper.cuh"

constexpr int SPAN = 60000, PITCH = 4096, BYTES = 64 << 20;
#define TAIL ", 1, 1, 0, 0"
WGMMA_SS(from_shared, "m64n64k16.f32.f16.f16", float, 32, TAIL)
WGMMA_SS(from_shared, "m64n128k16.f32.f16.f16", float, 64, TAIL)
WGMMA_SS(from_shared, "m64n256k16.f32.f16.f16", float, 128, TAIL)
WGMMA_RS(from_registers, "m64n64k16.f32.f16.f16", float, 32, ", 1, 1, 0")
WGMMA_RS(from_registers, "m64n128k16.f32.f16.f16", float, 64, ", 1, 1, 0")
WGMMA_RS(from_registers, "m64n256k16.f32.f16.f16", float, 128, ", 1, 1, 0")

struct Shared {
    uint8_t operands[64 << 10], landing[128 << 10];
    Barrier done[4][2];
};
constexpr uint64_t LAYOUT = 1ull << 62 | 64ull << 32 | 1 << 16, B = LAYOUT | 1024;

template <bool InRegisters, int R> DEVICE void multiply(float (&d)[R], const uint32_t (&a)[4], uint64_t b) {
    if constexpr (InRegisters) from_registers(d, a, b);
    else from_shared(d, b - 960, b);
}

template <int N, bool InRegisters> __global__ void queue(uint64_t b, uint32_t zero, int *out) {
    uint32_t a[4] = {zero, zero * 2, zero * 3, zero * 5}, times[14];
    float d[N / 2] = {};
#pragma unroll 1
    for (int pass = 0; pass < 2; pass++) {
        __syncthreads();
        times[0] = clock();
        wgmma_fence(d);
#pragma unroll
        for (int i = 1; i <= 12; i++) multiply<InRegisters>(d, a, b), times[i] = clock();
        wgmma_commit();
        wgmma_wait<0>(d);
        times[13] = clock();
    }
    if (threadIdx.x == 0)
        for (int i = 1; i < 14; i++) out[i] = times[i] - times[0] + (d[0] == 123.5f);
}
template <int N, bool InRegisters> void print_queue() {
    Output<int> out(14);
    launch(queue<N, InRegisters>, 1, 128, sizeof(Shared), B, 0, out.device);
    out.fetch();
    printf("n%-3d %-9s", N, InRegisters ? "registers" : "shared");
    for (int i = 1; i < 14; i++) printf(" %5.0f", out[i]);
    printf("\n");
}

enum Work { LOADS, STORES, FLOATS, INTEGERS, SPECIALS, BULK_LOADS, BULK_STORES, WORKS };

// 64 operations of a warp, or 16 KiB of copies.
template <Work work> DEVICE void other_work(Shared &s, int round, uint8_t *memory, float (&x)[8]) {
    int warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
    uint8_t *mine = s.landing + (warp * 2 + round % 2) * 16384, *far = memory + (warp * 16 + round % 16) * 16384;
    if (work >= BULK_LOADS) {
        if (lane == 0 && work == BULK_LOADS) {
            if (round >= 2) s.done[warp][round % 2].wait(round / 2 - 1);
            s.done[warp][round % 2].arrive_expecting(16384);
            bulk_load(mine, far, 16384, s.done[warp][round % 2]);
        }
        if (lane == 0 && work == BULK_STORES) bulk_store(far, mine, 16384), bulk_commit(), bulk_wait_read<1>();
        return __syncwarp();
    }
    uint32_t at = address(s.landing) + lane * 4;
#pragma unroll
    for (int i = 0; i < 64; i++) {
        float &y = x[i % 8];
        if (work == LOADS) asm volatile("ld.volatile.shared.f32 %0, [%1];" : "=f"(y) : "r"(at + i * 128));
        if (work == STORES) asm volatile("st.volatile.shared.f32 [%1], %0;" ::"f"(y), "r"(at + i * 128));
        if (work == FLOATS) asm volatile("fma.rn.f32 %0, %0, %1, %2;" : "+f"(y) : "f"(x[(i + 2) % 8]), "f"(x[(i + 1) % 8]));
        if (work == INTEGERS) asm volatile("max.f32 %0, %0, %1;" : "+f"(y) : "f"(x[(i + 3) % 8]));
        if (work == SPECIALS) asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(y));
    }
}

// One warpgroup multiplies, unless N is 0, and two do other work. Each counts its rounds in the same time.
template <int N, bool InRegisters, Work work>
__global__ void __launch_bounds__(384) beside(uint64_t b, uint32_t zero, uint8_t *memory, float *out) {
    auto &s = dynamic_shared<Shared>();
    if (threadIdx.x < 8) s.done[threadIdx.x / 2][threadIdx.x % 2].init(1);
    fence_async();
    __syncthreads();
    uint32_t start = clock(), rounds = 0;
    if (__shfl_sync(~0u, threadIdx.x / 128, 0) == 0) {
        if constexpr (N > 0) {
            uint32_t a[4] = {zero, zero * 2, zero * 3, zero * 5};
            float d[N / 2] = {};
#pragma unroll 1
            for (; rounds < SPAN / (N * 4); rounds++) {
                wgmma_fence(d);
#pragma unroll
                for (int i = 0; i < 8; i++) multiply<InRegisters>(d, a, b);
                wgmma_commit();
                wgmma_wait<1>();
            }
            wgmma_wait<0>(d);
            if (threadIdx.x == 0) out[0] = (uint32_t(clock()) - start) / (8.0f * rounds) + (d[0] == 123.5f);
        }
    } else if (work < BULK_LOADS || threadIdx.x < 256) {
        float x[8];
        for (int i = 0; i < 8; i++) x[i] = zero * i;
#pragma unroll 1
        for (; uint32_t(clock()) - start < SPAN; rounds++) other_work<work>(s, rounds, memory, x);
        uint32_t cycles = uint32_t(clock()) - start;
        if (work == BULK_LOADS)
            for (int last = rounds - 2; last < rounds; last++) s.done[threadIdx.x / 32 % 4][last % 2].wait(last / 2);
        float sum = x[0] + x[1] + x[2] + x[3] + x[4] + x[5] + x[6] + x[7];
        float amount = work < BULK_LOADS ? 64 : 128;  // instructions, or lines
        if (threadIdx.x % 32 == 0) atomicAdd(out + 1, amount * rounds / cycles + (sum == 123.5f));
    }
}

uint8_t *memory;

template <int N, bool InRegisters, int work = 0> void print_beside() {
    if (work == 0) printf("n%-3d %-9s", N, InRegisters ? "registers" : "shared");
    Output<float> out(2, 0);
    for (int pass = 0; pass < 2; pass++) {
        CHECK(cudaMemset(out.device, 0, 8));
        launch(beside<N, InRegisters, Work(work)>, 1, 384, sizeof(Shared), B, 0, memory, out.device);
    }
    out.fetch();
    printf("  %5.1f %4.2f", out[0], out[1]);
    if constexpr (work + 1 < WORKS) print_beside<N, InRegisters, work + 1>();
    else printf("\n");
}

enum Copy { LOAD, STORE, REDUCE };

// Four warps copy boxes of 64 rows, two each at a time.
template <Copy copy> __global__ void boxes(TENSOR_MAP map, int bytes, int shift, float *out) {
    auto &s = dynamic_shared<Shared>();
    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), rounds = 16;
    if (threadIdx.x % 32) return;
    s.done[warp][0].init(1), s.done[warp][1].init(1);
    fence_async();
    uint32_t start = clock();
    for (int round = 0; round < rounds; round++) {
        Barrier &done = s.done[warp][round % 2];
        if (copy == LOAD && round >= 2) done.wait(round / 2 - 1);
        if (copy == LOAD) done.arrive_expecting(4 * bytes);
        for (int i = 0; i < 4; i++) {
            int x = i * 256 + shift, y = (warp * 4 + round % 4) * 64;
            if (copy == LOAD) tensor_load(s.landing + warp * 32768, map, x, y, done);
            if (copy == STORE) tensor_store(map, x, y, s.landing);
            if (copy == REDUCE)
                asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {%1, %2}], [%3];"
                             ::"l"(&map), "r"(x), "r"(y), "r"(address(s.landing)) : "memory");
        }
        if (copy != LOAD) bulk_commit(), bulk_wait_read<1>();
    }
    if (copy == LOAD) s.done[warp][0].wait(rounds / 2 - 1), s.done[warp][1].wait(rounds / 2 - 1);
    bulk_wait<0>();
    atomicMax((int *)out, __float_as_int((uint32_t(clock()) - start) / (16 * 64.0f * rounds)));
}
template <Copy copy> void print_rows(const char *name, int shift) {
    printf("%-30s", name);
    for (uint32_t row = 16; row <= 512; row *= 2) {
        auto map = tensor_map((float *)memory, {PITCH / 4 + 32, 4096}, {row / 4, 64});
        Output<float> out(1, 0);
        for (int pass = 0; pass < 2; pass++) {
            CHECK(cudaMemset(out.device, 0, 4));
            launch(boxes<copy>, 1, 128, sizeof(Shared), map, row * 64, shift / 4, out.device);
        }
        out.fetch();
        printf(" %6.2f", out[0]);
    }
    printf("\n");
}

__global__ void copy_queue(uint8_t *memory, int *out) {
    auto &s = dynamic_shared<Shared>();
    uint32_t start = clock();
#pragma unroll 1
    for (int i = 0; i < 128; i++) bulk_store(memory + i * 8192, s.landing, 8192), out[i] = uint32_t(clock()) - start;
    bulk_commit(), bulk_wait<0>();
}

// Four loads of one row, by a map that is a parameter or lies in global memory.
__global__ void first_use(TENSOR_MAP parameter, const CUtensorMap *global, int *out) {
    auto &s = dynamic_shared<Shared>();
    s.done[0][0].init(1);
    fence_async();
#pragma unroll 1
    for (int i = 0; i < 4; i++) {
        uint32_t start = clock();
        s.done[0][0].arrive_expecting(128);
        if (i == 0) bulk_load(s.landing, out + 64, 128, s.done[0][0]);
        else tensor_load(s.landing, global ? *global : parameter, 0, 0, s.done[0][0]);
        s.done[0][0].wait(i);
        out[i] = uint32_t(clock()) - start;
    }
}

// 32 warps arrive at, or test, barriers of their own.
template <bool Arrives> __global__ void barrier_rate(int lanes, float *out) {
    __shared__ Barrier barriers[32];
    Barrier &mine = barriers[threadIdx.x / 32];
    if (threadIdx.x % 32 == 0) mine.init(lanes);
    __syncthreads();
    uint32_t start = clock();
    if (threadIdx.x % 32 < lanes)
#pragma unroll 8
        for (int round = 0; round < 128; round++) Arrives ? mine.arrive() : mine.wait(-1);
    __syncthreads();
    if (threadIdx.x == 0) *out = (uint32_t(clock()) - start) / (32 * 128.0f);
}

int main() {
    CHECK(cudaMalloc(&memory, BYTES));
    CHECK(cudaMemset(memory, 0, BYTES));
    printf("The clock after each of 12 products is issued, and after the wait\n");
    print_queue<64, false>(), print_queue<256, false>(), print_queue<64, true>(), print_queue<256, true>();
    printf("\nCycles per product, and the other warps' instructions or lines per cycle\n%14s", "");
    for (auto name : {"loads", "stores", "fma", "max", "ex2", "bulk loads", "bulk stores"}) printf(" %11s", name);
    printf("\n");
    print_beside<0, false>(), print_beside<64, false>(), print_beside<128, false>(), print_beside<256, false>();
    print_beside<128, true>();
    printf("\nCycles per row of a box, by its bytes: 16     32     64    128    256    512\n");
    print_rows<LOAD>("load", 0), print_rows<LOAD>("load, 16 bytes off a line", 16);
    print_rows<STORE>("store", 0), print_rows<STORE>("store, 16 bytes off a line", 16), print_rows<REDUCE>("add", 0);

    Output<int> out(128);
    for (int pass = 0; pass < 2; pass++) launch(copy_queue, 1, 1, sizeof(Shared), memory, out.device);
    out.fetch();
    printf("\nThe clock after every eighth of 128 stores of 8 KiB is issued\n");
    for (int i = 7; i < 128; i += 8) printf(" %.0f", out[i]);
    printf("\n\nA bulk load, then three tensor loads\n");
    CUtensorMap map = tensor_map(memory, {PITCH, 64}, {128, 1}), *global = (CUtensorMap *)(memory + BYTES / 2);
    CHECK(cudaMemcpy(global, &map, sizeof map, cudaMemcpyHostToDevice));
    for (auto place : {(CUtensorMap *)nullptr, global}) {
        for (int pass = 0; pass < 3; pass++) launch(first_use, 1, 1, sizeof(Shared), map, place, out.device);
        out.fetch();
        printf("map in %-10s %5.0f %5.0f %5.0f %5.0f\n", place ? "memory" : "parameters", out[0], out[1], out[2], out[3]);
    }
    Output<float> rate(1);
    printf("\nCycles per instruction of 32 warps\n");
    for (bool arrives : {true, false})
        for (int lanes : {1, 32}) {
            for (int pass = 0; pass < 2; pass++)
                launch(arrives ? barrier_rate<true> : barrier_rate<false>, 1, 1024, 0, lanes, rate.device);
            rate.fetch();
            printf("%-8s %2d lanes %5.1f\n", arrives ? "arrive" : "try_wait", lanes, rate[0]);
        }
}
