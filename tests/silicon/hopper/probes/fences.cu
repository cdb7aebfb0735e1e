// What a device-wide fence takes, by what the SM's other warps and the other SMs do meanwhile.
#include "../hopper.cuh"

constexpr int SMS = 132, ROUNDS = 32, WORDS = 32 << 20;

enum Work { NOTHING, FENCES, LOADS, STORES };

DEVICE void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
DEVICE void pause(uint32_t seed) {
    for (uint32_t start = clock(); uint32_t(clock()) - start < seed * 0x9E3779B1u >> 22;) {}
}

// Warp 0 of block 0 times its fences. Its neighbours do `near`, and the warps of other blocks `far`.
__global__ void __launch_bounds__(1024) fences(Work near, Work far, uint4 *memory, float *out) {
    int warp = blockIdx.x * 32 + threadIdx.x / 32;
    uint32_t begin = clock(), total = 0;
    Work work = blockIdx.x ? far : near;
    if (warp == 0) {
        int count = 0;
        for (; uint32_t(clock()) - begin < 30000 && count < ROUNDS; count++) {
            pause(count + 1);
            uint32_t start = clock();
            fence();
            total += uint32_t(clock()) - start;
        }
        *out = float(total) / count;
        return;
    }
    for (uint32_t round = 0; work != NOTHING && uint32_t(clock()) - begin < 32000; round++) {
        uint4 *place = memory + ((round * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x) % (WORDS / 4);
        if (work == FENCES) pause(warp * 131 + round), fence();
        if (work == LOADS) total += __ldcg(place).x;
        if (work == STORES) *place = {round, round, round, round};
    }
    if (total == 12345) *out = 0;
}

int main() {
    Output<uint32_t> memory(WORDS, 0);
    const char *names[] = {"nothing", "fences", "loads", "stores"};
    printf("Cycles of a fence, with warps in each SM:      2      8     32\n");
    for (Work work : {NOTHING, FENCES, LOADS, STORES})
        for (int where = 1; where <= (work == NOTHING ? 1 : 3); where++) {
            printf("%-8s in %-28s", names[work], where == 1 ? "its own SM" : where == 2 ? "the other SMs" : "all SMs");
            for (int warps : {2, 8, 32}) {
                Output<float> out(1);
                for (int pass = 0; pass < 2; pass++)
                    launch(fences, SMS, 32 * warps, 200 << 10, where & 1 ? work : NOTHING, where & 2 ? work : NOTHING,
                           (uint4 *)memory.device, out.device);
                out.fetch();
                printf(" %6.0f", out[0]);
            }
            printf("\n");
        }
}
