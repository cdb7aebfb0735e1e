// Runs two kernels in turn and prints what they made. Its argument adds a misdeed.
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

__global__ void mix(unsigned *data) {
    __shared__ unsigned tile[64];
    tile[threadIdx.x] = data[blockIdx.x * 64 + threadIdx.x];
    __syncthreads();
    data[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x] * 3 + threadIdx.x + blockIdx.x;
}

// Each block waits for the one after it, which a block-by-block run must survive.
__global__ void chain(unsigned *data, volatile unsigned *turn) {
    if (threadIdx.x != 0) return;
    while (*turn % gridDim.x != gridDim.x - 1 - blockIdx.x) {}
    atomicExch(data, atomicAdd(data, 0) * 5 + data[blockIdx.x * 64 + 1]);
    __threadfence();
    atomicAdd((unsigned *)turn, 1);
}

int main(int count, char **words) {
    char misdeed = count > 1 ? words[1][0] : 0;
    unsigned *data, result;
    cudaIpcMemHandle_t handle;
    cudaMalloc(&data, 4 * 64 * 4 + 4);
    cudaMemset(data, 0, 4 * 64 * 4 + 4);
    for (int step = 0; step < 3; step++) mix<<<4, 64>>>(data), chain<<<4, 32>>>(data, data + 4 * 64);
    cudaMemcpy(&result, data, 4, cudaMemcpyDeviceToHost);
    printf("%u %s\n", result, getenv("GREETING") ? getenv("GREETING") : "");
    if (misdeed == 'u') puts(cudaGetErrorName(cudaIpcGetMemHandle(&handle, data)));
    if (misdeed == 'c') abort();
    if (misdeed == 'f' && fork() == 0) exit(0);
    if (misdeed == 'e') for (;;) mix<<<4, 64>>>(data), cudaDeviceSynchronize();
    return cudaDeviceSynchronize();
}
