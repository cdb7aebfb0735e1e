// The SM that each block of a first wave gets, by the grid and the block. probes/clusters.cu says which SMs form a GPC.
#include <algorithm>

#include "../hopper.cuh"

__global__ void place(int *sms) {
    if (threadIdx.x == 0) asm("mov.u32 %0, %%smid;" : "=r"(sms[blockIdx.y * gridDim.x + blockIdx.x]));
    for (uint32_t start = clock(); uint32_t(clock()) - start < 20000;) {}
}

int main() {
    struct { dim3 grid; int threads, shared; } cases[] = {
        {8, 256, 0}, {32, 256, 0}, {64, 256, 0}, {64, 256, 200}, {100, 256, 0}, {128, 256, 0}, {128, 256, 200}, {132, 128, 0}, {132, 256, 200},
        {200, 256, 0}, {256, 256, 100}, {256, 256, 200}, {{16, 16}, 256, 200}, {264, 256, 0}, {400, 32, 0}, {400, 1024, 0}, {4096, 32, 0},
        {4096, 128, 0}, {4096, 256, 0}, {4096, 256, 50}, {{64, 64}, 256, 0}};
    for (auto [grid, threads, shared] : cases)
        for (int pass = 0; pass < 2; pass++) {
            int blocks = grid.x * grid.y;
            Output<int> sms(blocks);
            launch(place, grid, threads, shared << 10, sms.device);
            sms.fetch();
            printf("%d by %d blocks of %d threads and %d KB:", grid.x, grid.y, threads, shared);
            for (int i = 0; i < std::min(blocks, pass ? 40 : 400); i++) printf(" %.0f", sms[i]);
            printf("\n");
        }
}
