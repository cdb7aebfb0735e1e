// What ordinary programs do that a simulator could get wrong in silence. The argument picks one.
#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void store(char* bytes, size_t stride) { bytes[(blockIdx.x * blockDim.x + threadIdx.x) * stride] = 1; }
__global__ void stream(const int* from, int* to) {
    __stcs(to, __ldcs(from));
    asm volatile("discard.global.L2 [%0], 128;" : : "l"(from));
}
__global__ void spin(volatile int* flag) { while (!*flag) {} }
__global__ void chatter() { for (int line = 0; line < 100; line++) printf("%9999d\n", line); }
__global__ void maybe_steer(bool does) { if (does) cudaGraphSetConditional(1, 1); }

__global__ void mix(unsigned* data) {
    unsigned value = data[threadIdx.x];
#pragma unroll
    for (int round = 0; round < 10; round++) value = (value ^ value >> 7) * 0x9e3779b9u + round;
    data[threadIdx.x] = value;
}

int main(int, char** arguments) {
    std::string habit = arguments[1];
    static char page[4 << 20];
    char* bytes;
    cudaMalloc(&bytes, size_t(2) << 30);
    if (habit == "fine") store<<<1, 32>>>(bytes, 1);
    if (habit == "fault") store<<<1, 32>>>(nullptr, 1);
    if (habit == "leave") return spin<<<1, 1>>>((int*)bytes), 0;
    if (habit == "leave-early") return store<<<500, 32>>>(bytes, 1), 0;
    if (habit == "never-wait") for (;;) store<<<1, 32>>>(bytes, 1);
    if (habit == "sparse") store<<<1, 1024>>>(bytes, 2 << 20);
    if (habit == "zeros") cudaMemset(bytes, 0, size_t(2) << 30);
    if (habit == "uploads") for (int copy = 0; copy < 100; copy++) cudaMemcpyAsync(bytes, page, sizeof page, cudaMemcpyHostToDevice);
    if (habit == "many") for (int launch = 0; launch < 10000; launch++) mix<<<1, 32>>>((unsigned*)bytes);
    if (habit == "chatter") cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1), chatter<<<1, 1>>>();
    if (habit == "unreached" || habit == "reached") maybe_steer<<<1, 1>>>(habit == "reached");
    if (habit == "hints") cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 32), stream<<<1, 1>>>((int*)bytes, (int*)bytes + 1);
    if (habit == "unchecked") {
        store<<<64, 1024>>>(bytes, 1);
        for (int launch = 0; launch < 2; launch++) store<<<1, 32, 1 << 20>>>(bytes, 1);
        store<<<1, 32>>>(bytes, 1);
    }
    if (habit == "version") {
        cudaFuncAttributes attributes;
        cudaFuncGetAttributes(&attributes, store);
        printf("%d %d ", attributes.ptxVersion, attributes.binaryVersion);
    }
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
