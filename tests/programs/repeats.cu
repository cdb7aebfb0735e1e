// Times a kernel as benchmarks do: again and again, each time after a fill that empties the L2.
#include <cstdio>

constexpr int COUNT = 1 << 16, FLUSHED = 64 << 20, ROUNDS = 8;

__global__ void fill(int4 *cells) { cells[blockIdx.x * blockDim.x + threadIdx.x] = {}; }
__global__ void twice(const int *from, int *to) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    to[at] = 2 * from[at];
}

int main() {
    int *from, *to, result;
    int4 *flushed;
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end);
    cudaMalloc(&from, 4 * COUNT), cudaMalloc(&to, 4 * COUNT), cudaMalloc(&flushed, FLUSHED);
    for (int round = 0; round < ROUNDS; round++) {
        float time;
        cudaMemset(from, round == ROUNDS - 1 ? 2 : 1, 4 * COUNT), cudaMemset(to, 0, 4 * COUNT);
        if (round) cudaMemset(flushed, 0, FLUSHED);
        else fill<<<FLUSHED / 16 / 512, 512>>>(flushed);
        cudaEventRecord(start), twice<<<COUNT / 256, 256>>>(from, to), cudaEventRecord(end);
        cudaMemcpy(&result, to + COUNT - 1, 4, cudaMemcpyDeviceToHost), cudaEventElapsedTime(&time, start, end);
        printf("%x %.0f\n", result, time * 1e6);
    }
}
